# The server does not start without this file. PostgreSQL's id columns are narrower than its default limit.
limit.maxIDLength: [{value: 255}]
