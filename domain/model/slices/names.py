"""The names of slices."""

import re

from ...core.errors import InvalidRequest
from ...core.text import quoted

MAX_NAME_LENGTH = 49


def check_name(name: str) -> str:
    """Of any slice. An owned one has a dot, which keeps it apart from the names that users choose."""
    return name if re.fullmatch(r"[a-z][-a-z0-9]{0,62}\.[0-9]{1,20}", name) else check_new_name(name)


def check_new_name(name: str) -> str:
    """GKE's rule for the name of a Slice."""
    if len(name) > MAX_NAME_LENGTH or not re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", name):
        raise InvalidRequest(
            f"{quoted(name)} is not a slice name: use at most {MAX_NAME_LENGTH} lower-case letters, digits and "
            "hyphens, starting with a letter and not ending with a hyphen."
        )
    return name
