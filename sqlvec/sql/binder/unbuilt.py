"""Functions that PostgreSQL has and sqlvec may lack, which are refused by name."""

import re

_FAMILIES = (
    r"(pg|txid|lo|brin|gin|inet)_\w+ | has_\w+_privilege | acl\w+ | to_reg\w+ | unicode_version",
    r"xml\w+ | xpath\w* | \w+_to_xml\w*",
    r"(int4|int8|num|date|ts|tstz)?(multi)?range | range_\w+ | isempty | (lower|upper)_in[cf]",
    r"abbrev | broadcast | family | host | (host|net)mask | (set_)?masklen | network",
    r"area | box | center | circle | diagonal | diameter | height | line | lseg | npoints",
    r"path | point | polygon | radius | slope | width | isclosed | isopen | pclose | popen",
    r"current_query | row_security_active | to_ascii | cash_words | jsonb_populate_record_valid",
)


def is_postgresql_function(name: str) -> bool:
    return any(re.fullmatch(family, name, re.VERBOSE) for family in _FAMILIES)
