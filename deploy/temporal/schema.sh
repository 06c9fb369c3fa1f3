#!/bin/sh
# Create Temporal's two databases, or bring them up to this image's version. Every step is safe to repeat.
# The tool reads the server's address and credentials from the SQL_* variables.
set -eu

prepare() {
  export SQL_DATABASE="$1"
  temporal-sql-tool create-database
  temporal-sql-tool setup-schema --version 0.0
  temporal-sql-tool update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

prepare temporal temporal
prepare temporal_visibility visibility
