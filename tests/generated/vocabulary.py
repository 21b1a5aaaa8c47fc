"""Types, their values, and templates of the expressions that yield each.

In a template `$int` is any expression of that type, `$T` is one of a type chosen once for the
template, `$key` and the like are taken from WORDS, `{a|b}` is either text, and `@` is a
given column.
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def split(text):
    return [value for line in lines(text) for value in line.split(" ; ")]


# Few values, so that they tie and join, with the extremes among them.
VALUES = {
    "int": split("0 ; 1 ; 2 ; 3 ; 4 ; 5 ; 7 ; -1 ; -3 ; 20 ; 257 ; 2147483647 ; -2147483648"),
    "smallint": split("0 ; 1 ; 2 ; 3 ; 5 ; -1 ; 20 ; 32767 ; -32768"),
    "bigint": split("""0 ; 1 ; 2 ; 3 ; 7 ; -3 ; 4294967297 ; 9007199254740992 ; 9007199254740993
        9223372036854775807 ; -9223372036854775808"""),
    "real": split("0 ; -0 ; 1 ; 2 ; 0.1 ; 2.5 ; -1.5 ; 16777216 ; 1e30 ; NaN ; Infinity"),
    "float8": split("""0 ; -0 ; 1 ; 2 ; 3 ; 0.1 ; 2.5 ; -0.5 ; 9007199254740992 ; 1e300 ; 1e-30
        NaN ; Infinity ; -Infinity"""),
    "numeric": split("""0 ; 0.00 ; 1 ; 1.0 ; 2 ; 3.000 ; 0.1 ; 2.5 ; -2.5 ; 19.995 ; 0.000001
        12345678901234567890.123 ; NaN"""),
    "text": [
        "",
        " ",
        *split("a ; A ; ab ; abc ; b ; a b ; a,b,,c ; 1 ; 20 ; é ; 日本 ; 50%_ ; it''s"),
    ],
    "bool": ["true", "false"],
    "date": split("""2024-02-29 ; 2024-03-01 ; 2024-01-31 ; 2023-12-31 ; 2021-01-03 ; 2000-01-01
        1969-12-31 ; 1900-03-01 ; 2199-12-31"""),
    "timestamp": split("""2024-02-29 ; 2024-02-29 12:30:45.5 ; 2024-03-10 02:30 ; 2024-11-03 01:30
        2023-12-31 23:59:59.999999 ; 2000-01-01 ; 1969-12-31 23:59:59.25 ; 2150-06-15 08:00"""),
    "timestamptz": split("""2024-02-29 00:00Z ; 2024-02-29 05:30+05:30 ; 2024-03-10 07:00Z
        2024-11-03 01:30-04 ; 2023-12-31 23:59:59.999999Z
        2000-01-01 00:00Z ; 1950-07-01 12:00Z"""),
    "interval": split("""0 ; 1 day ; 24 hours ; 1 mon ; 30 days ; -1 day ; 90 minutes ; 0.000001 sec
        1 year 2 mons 3 days 04:05:06.5 ; -1 mon +2 days -03:00 ; 10 years"""),
    "uuid": [digit * 32 for digit in "0178f"] + ["a0eebc999c0b4ef8bb6d6bb9bd380a11"],
    "jsonb": split("""{} ; [] ; null ; 1 ; "a" ; true ; [1, 2, "a"] ; [[1], {"a": 1}] ; {"a": 1}
        {"a": 2, "b": "ab"} ; {"a": null, "tags": ["a", "b"]} ; {"a": {"b": 1}, "tags": []}
        {"a": "1", "b": [1, 2.5]} ; {"b": "a", "tags": ["b"], "a": 1}"""),
    "ints": split(
        "{} ; {1} ; {2} ; {1,2} ; {2,1} ; {1,2,3} ; {3,3,0} ; {1,NULL} ; {NULL} ; {-1,20}"
    ),
    "texts": split('{} ; {a} ; {b} ; {a,b} ; {b,a,a} ; {ab,NULL} ; {""} ; {"a b",é,A}'),
    "vector": split("[0,0,0] ; [1,0,0] ; [0,1,0] ; [1,2,3] ; [2,4,6] ; [-1,0.5,2] ; [3,-4,0]"),
}
TYPES = [*VALUES, *["int"] * 5, *["text"] * 3, "bigint", "numeric", "jsonb"]
SQL_NAMES = {"ints": "int[]", "texts": "text[]", "vector": "vector(3)"}
MODIFIED = {"text": "varchar(8)", "numeric": "numeric(30, 2)", "timestamp": "timestamp(0)"}
NUMBERS = ["smallint", "int", "bigint", "numeric", "real", "float8"]
MOMENTS = ["date", "timestamp", "timestamptz"]
WITHOUT_MAX = ["bool", "uuid", "jsonb", "vector"]

# The one spelling of values that are equal yet print differently.
NORMAL_FORMS = {
    "numeric": "trim_scale({})",
    "real": "({} + 0::real)",
    "float8": "({} + 0)",
    "interval": "justify_interval({})",
    "vector": "({} + '[0,0,0]')",
}

WORDS = {
    "digit": list("0112235"),
    "op": ["=", "<>", "<>", "<", "<=", ">", ">="],
    "not": ["", "", "NOT"],
    "key": ["'a'", "'a'", "'b'", "'tags'"],
    "like": ["'a%'", "'%b%'", "'_'", "'%'", "'%\\%%'", "'A_%'", "'%c'"],
    "regex": ["'^a'", "'b+'", "'[a-c]{2}'", "'\\d'", "'(a|b)$'", "'\\s|,'"],
    "unit": ["'year'", "'quarter'", "'month'", "'week'", "'day'", "'hour'", "'second'"],
    "field": ["year", "month", "day", "dow", "doy", "week", "isoyear", "quarter", "epoch"],
    "zone": ["'UTC'", "'America/New_York'", "'Asia/Kolkata'"],
    "path": ["'$.a'", "'$.tags[*]'", "'$.* ? (@ == 1)'", "'$[*] ? (@ > 1)'", "'$.a.b'"],
}

OF_ANY_TYPE = lines("""
    CASE WHEN $bool THEN $T {ELSE $T|WHEN $bool THEN $T|} END
    CASE $int WHEN 1 THEN $T WHEN $int THEN $T ELSE $T END
    coalesce($T, $T)
    nullif($T, $T)
""")

EXPRESSIONS = {
    "smallint": split(
        "($int % 100)::smallint ; ($smallint / 2::smallint) ; ($smallint & $smallint)"
    ),
    "int": split("""
        ($int % 100 {+|-|*} $smallint) ; ($int {/|%} {2|3|-7}) ; ($int {&|#} $int)
        ($int >> $digit) ; regexp_count($text, $regex)
        ($smallint / nullif($int, 0)) ; abs($int % 10) ; (-($int / 2))
        {greatest|least}($int, $int) ; width_bucket($smallint, 0, 10, 3)
        {length|octet_length|ascii}($text) ; strpos($text, $text) ; $bool::int ; ($date - $date)
        cardinality($ints) ; array_length($texts, 1) ; ($ints)[$digit] ; coalesce($smallint, $int)
        array_position($ints, $int) ; num_nulls($T, $int) ; ($bigint % 1000)::int
    """),
    "bigint": split("""
        ($int::bigint {+|-|*} $int) ; ($bigint {/|%} {2|10|-3}) ; ($bigint / 4 {+|-} $int)
        coalesce($bigint, $int) ; {greatest|least}($bigint, $smallint) ; ($bigint & 255)
    """),
    "real": split("($real {+|-} $real) ; (-$real) ; abs($real) ; $int::real ; $bigint::real"),
    "float8": split("""
        ($float8 {+|-} {$float8|$real|$int|$numeric}) ; ($float8 {*|/} {2|3|-0.5}) ; ($real * $int)
        {abs|round|floor|ceil|trunc|sign}($float8) ; sqrt(abs($float8)) ; $bigint::float8
        $numeric::float8 ; date_part({'epoch'|'second'|'hour'}, {$timestamp|$interval})
        ($vector {<->|<#>|<=>|<+>} $vector) ; vector_norm($vector) ; coalesce($float8, $int)
    """),
    "numeric": split("""
        ($numeric {+|-|*} {$numeric|$int|$bigint|1.5}) ; ($numeric {/|%} {3|0.7|nullif($int, 0)})
        {round|trunc}($numeric, {0|1|2|-1}) ; {abs|ceil|floor|sign|round}($numeric) ; (-$numeric)
        $bigint::numeric ; ($int / 4.0) ; extract($field FROM {$date|$timestamp|$timestamptz})
        extract({epoch|day|hour|month} FROM $interval) ; coalesce($numeric, $int)
    """),
    "text": split("""
        ($text || $text) ; ($text || $int) ; {upper|lower|initcap|reverse|md5|btrim}($text)
        $T::text ; {left|right}($text, {1|2|-1}) ; substr($text, $digit{|, 2})
        replace($text, $text, $text)
        {lpad|rpad}($text, $digit, $text) ; split_part($text, ',', {1|2|-1})
        $text::varchar(2) ; concat($T, $text) ; concat_ws('-', $text, $T)
        format('%s/%L', $T, $text)
        $T::text ; regexp_replace($text, $regex, 'x'{|, 'g'})
        substring($text FROM $regex)
        ($texts)[$digit] ; repeat($text, $digit)
        ($jsonb ->> {$key|$key|0|-1}) ; ($jsonb #>> ARRAY[$key, {'b'|'0'}]) ; jsonb_typeof($jsonb)
        array_to_string({$ints|$texts}, ','{|, '*'}) ; {greatest|least}($text, $text)
        to_char({$timestamp|$timestamptz|$date}, {'YYYY-MM-DD HH24:MI'|'Dy DD Mon IW'})
        translate($text, 'ab', 'x') ; quote_nullable($text) ; ROW($T, $text)::text
        json_build_object('k', $T)::text ; jsonb_build_array($T)::text
    """),
    "bool": split("""
        ($T $op $T) ; ($T $op $T) ; ($T IS $not NULL) ; ($T IS $not DISTINCT FROM $T)
        ($T $not BETWEEN {|SYMMETRIC} $T AND $T) ; ($T $not IN ($T, $T, $T)) ; (NOT $bool)
        ($bool {AND|OR|OR} $bool) ; ($bool OR $bool) ; ($bool IS $not {TRUE|FALSE|UNKNOWN})
        ({$int|$bigint|$numeric|$real} $op {$smallint|$bigint|$numeric|$float8|2.5})
        ({$date|$timestamp} $op {$timestamp|$timestamptz}) ; (($T, $int) $op ($T, $int))
        ($text $not {LIKE|ILIKE} $like) ; ($text {~|~*|!~} $regex) ; starts_with($text, $text)
        ($int $op {ANY|ALL} ($ints)) ; ($text = ANY ($texts)) ; ($ints {@>|<@|&&} $ints)
        ($texts {@>|<@|&&} $texts) ; ($jsonb {@>|<@} $jsonb) ; ($jsonb ? $key) ; ($jsonb @? $path)
        ($jsonb ?| $texts) ; ($jsonb ?& $texts) ; ($int $not IN ($digit, $digit, {7|NULL|2.0}))
    """),
    "date": split("""
        ($date {+|-} $int % 400) ; {$timestamp|$timestamptz}::date ; {greatest|least}($date, $date)
    """),
    "timestamp": split("""
        ({$timestamp|$date} {+|-} $interval) ; date_trunc($unit, $timestamp) ; $date::timestamp
        ($timestamptz AT TIME ZONE $zone) ; date_bin('15 minutes', $timestamp, '2001-01-01')
    """),
    "timestamptz": split("""
        ($timestamptz {+|-} $interval) ; date_trunc($unit, $timestamptz{|, $zone})
        ($timestamp AT TIME ZONE $zone) ; to_timestamp($int) ; coalesce($timestamptz, $date)
    """),
    "interval": split("""
        ($interval {+|-} $interval) ; (-$interval) ; ($interval {*|/} {2|1.5|-3})
        ($timestamp - $timestamp) ; age($timestamp, $timestamp) ; justify_{days|hours}($interval)
        make_interval(days => $int % 50) ; date_trunc({'day'|'hour'}, $interval)
    """),
    "uuid": split("md5($text)::uuid ; {greatest|least}($uuid, $uuid)"),
    "jsonb": split("""
        ($jsonb -> {$key|$key|0|-1}) ; ($jsonb || $jsonb) ; jsonb_strip_nulls($jsonb)
        to_jsonb({$int|$text|$bool|$date|$timestamptz|$ints|$texts}) ; ($jsonb)[$key]
        jsonb_build_object($key, {$int|$text|$jsonb}) ; (jsonb_build_array($text, $jsonb) - $key)
        jsonb_set(jsonb_build_object('a', $jsonb), ARRAY[$key], $jsonb)
        jsonb_path_query_{array|first}($jsonb, $path)
    """),
    "ints": split("""
        ARRAY[$int, $int] ; ($ints || {$ints|$int}) ; ($ints)[{1:2|2:|:1}] ; array_sort($ints)
        array_remove($ints, $int) ; array_replace($ints, $int, $int)
        array_positions($texts, $text)
    """),
    "texts": split("""
        ARRAY[$text, $text]::text[] ; ($texts || $texts) ; string_to_array($text, {','|' '|NULL})
        regexp_{match|split_to_array}($text, $regex) ; $ints::text[]
        array_remove($texts, $text::text)
    """),
    "vector": split("($vector {+|-} $vector) ; ARRAY[$digit, 1, $digit]::vector"),
}

# Conditions on a column `@` and constants, which an index on that column could answer.
SEARCHES = split("""
    @ $op $T ; @ $op $T ; @ {<=|>=} $T ; @ NOT IN ($T, $T) ; $T $op @
    @ IN ($T, $T, $T, $T) ; @ BETWEEN $T AND $T ; @ IS {|NOT|NOT} NULL
    (@ = $T OR @ > $T) ; (@ >= $T AND @ <> $T)
""")
NUMBER_SEARCHES = split("""
    @ $op {$smallint|$int|$bigint|$numeric|$real|$float8} ; @ = ANY ($ints) ; @ $op $digit
""")
SPECIAL_SEARCHES = {
    **dict.fromkeys(NUMBERS, NUMBER_SEARCHES),
    **{type: ["@ $op {$date|$timestamp|$timestamptz}"] for type in MOMENTS},
    "text": split("@ {LIKE|ILIKE} $like ; lower(@) $op $text ; @ = ANY ($texts) ; @ ~ $regex"),
    "jsonb": split("@ @> $jsonb ; @ ? $key ; @ ?| $texts ; @ ?& $texts ; @ ->> 'a' $op '1'"),
    "ints": split("@ {@>|<@|&&} $ints ; $ints {@>|<@} @ ; $digit = ANY (@)"),
    "texts": split("@ {@>|<@|&&} $texts ; $text = ANY (@)"),
    "bool": ["@", "NOT @"],
}

# Calls on a stored column `@` that fail for some values, each with only one SQLSTATE.
FALLIBLE = {
    "smallint": split("@ {+|-|*} $smallint ; -@ ; abs(@) ; 100 {/|%} @"),
    "int": split(
        "@ {+|-|*} $int ; -@ ; abs(@) ; 100 {/|%} @ ; @::smallint ; make_date(2024, @, 1)"
    ),
    "bigint": split("@ {+|-|*} $bigint ; -@ ; @ / -1 ; @::int ; @::numeric(10, 2)"),
    "real": split("@ * $real ; @::{int|bigint|numeric}"),
    "float8": split("@ * $float8 ; 1 / @ ; sqrt(@) ; ln(@) ; @::{int|bigint|real|numeric}"),
    "numeric": split(
        "$numeric {/|%} @ ; sqrt(@) ; ln(@) ; @::numeric(4, 2) ; nullif(@, 'NaN')::int"
    ),
    "text": split("@::{numeric|bool|jsonb|uuid} ; substr(@, 1, length(@) - 2)"),
    "jsonb": split("(@ -> 'a')::numeric ; jsonb_array_length(@) ; @ - 'a' ; @ #- ARRAY['0']"),
    "ints": split("array_remove(@, NULL)::vector ; ARRAY[@, ARRAY[1, 2]]::text ; trim_array(@, 1)"),
    "vector": split("@ <-> '[1,2]' ; @::vector(2)"),
}

# Aggregates that do not depend on the order of their rows, so they also serve as window functions.
AGGREGATES = {
    "bigint": split("count(*) ; count(*) ; count($T) ; sum({$int|$smallint}) ; bit_or($bigint)"),
    "numeric": split("sum({$bigint|$numeric}) ; avg({$int|$bigint|$numeric}) ; var_pop($int)"),
    "float8": split("{sum|avg}($smallint::float8 / 4)"),
    "bool": split("{bool_and|bool_or|every}($bool)"),
    "interval": split("{sum|avg}($interval)"),
}

# Set-returning functions: the call, the types of its columns, and about how many rows it makes.
ROW_SOURCES = [
    ("generate_series({1|0|-1}, $int % 4)", ["int"], 4),
    ("generate_series($digit, 0, -2)", ["int"], 3),
    ("generate_series('2024-01-31'::timestamp, '2024-04-30', '1 mon')", ["timestamp"], 4),
    ("unnest($ints)", ["int"], 4),
    ("unnest($texts)", ["text"], 4),
    ("generate_subscripts($ints, 1)", ["int"], 4),
    ("regexp_split_to_table($text, ',')", ["text"], 4),
    ("jsonb_path_query($jsonb, $path)", ["jsonb"], 3),
    ("jsonb_array_elements_text('[]' || $jsonb)", ["text"], 4),
    ("unnest($ints, $texts)", ["int", "text"], 4),
    ("jsonb_each(jsonb_build_object('a', $jsonb, 'b', $int))", ["text", "jsonb"], 2),
]
