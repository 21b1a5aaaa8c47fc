SELECT B'', B'0010', X'1f', 'x0A'::varbit, 'b11'::varbit, '101'::bit, '101'::bit(5), '101'::varbit(2)
--> ?column?:1560 | ?column?:1560 | ?column?:1560 | varbit:1562 | varbit:1562 | bit:1560 | bit:1560 | varbit:1562
--> '' | '0010' | '00011111' | '00001010' | '11' | '1' | '10100' | '10'

SELECT 5::bit(4), (-2)::bit(40), 5::bit, 4294967296::bit(34), B'101'::int, X'FFFFFFFF'::int,
  X'FFFFFFFF'::bigint
--> bit:1560 | bit:1560 | bit:1560 | bit:1560 | int4:23 | int4:23 | int8:20
--> '0101' | '1111111111111111111111111111111111111110' | '1' | '0100000000000000000000000000000000' | 5 | -1 | 4294967295

SELECT X'1FFFFFFFF'::int
--> error 22003

SELECT 'x1G'::varbit
--> error 22P02

SELECT '1 0'::varbit
--> error 22P02

SELECT '1'::bit(0)
--> error 22023

SELECT B'1011' << 1, B'1011' >> 1, B'1011' << -2, B'1011' << 2147483647, ~B'0011', B'10' || B'011'
--> ?column?:1560 | ?column?:1560 | ?column?:1560 | ?column?:1560 | ?column?:1560 | ?column?:1562
--> '0110' | '0101' | '0010' | '0000' | '1100' | '10011'

SELECT B'10' & B'1'
--> error 22026

SELECT length(B'101'), octet_length(X'ABC'), bit_count(X'F1'), get_bit(B'010', 1), set_bit(B'010', 0, 1)
--> length:23 | octet_length:23 | bit_count:20 | get_bit:23 | set_bit:1560
--> 3 | 2 | 5 | 1 | '110'

SELECT get_bit(B'10', 2)
--> error 2202E

SELECT set_bit(B'10', 1, 2)
--> error 22023

SELECT substring(B'10110' FROM 2 FOR 3), substring(B'10110' FROM 0 FOR 3), substring(B'10' FROM 9),
  position(B'11' IN B'10110'), overlay(B'0000' PLACING B'11' FROM 2)
--> substring:1560 | substring:1560 | substring:1560 | position:23 | overlay:1560
--> '011' | '10' | '' | 3 | '0110'

SELECT substring(B'10' FROM 1 FOR -1)
--> error 22011

CREATE TABLE flags (fixed bit(3), loose varbit(9))
--> ok

INSERT INTO flags VALUES ('101', '0'), ('001', '00'), ('111', '100000001'), (NULL, ''), ('101', '01')
--> ok 5

INSERT INTO flags (fixed) VALUES ('1')
--> error 22026

INSERT INTO flags (loose) VALUES ('1111111111')
--> error 22001

SELECT loose FROM flags ORDER BY loose
--> loose:1562
--> ''
--> '0'
--> '00'
--> '01'
--> '100000001'

SELECT bit_and(fixed), bit_or(fixed), bit_xor(fixed), count(DISTINCT fixed) FROM flags
--> bit_and:1560 | bit_or:1560 | bit_xor:1560 | count:20
--> '001' | '111' | '110' | 3

SELECT fixed, fixed <~> '110', fixed <%> '110' FROM flags ORDER BY 1
--> fixed:1560 | ?column?:701 | ?column?:701
--> '001' | 3.0 | 1.0
--> '101' | 2.0 | 0.666667
--> '101' | 2.0 | 0.666667
--> '111' | 1.0 | 0.333333
--> None | None | None

SELECT loose <%> '1' FROM flags
--> error 22000
