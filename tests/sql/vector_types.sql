-- Dense vectors: text in and out.
SELECT '[1,2.5,-3]'::vector, ' [ +1. ,.5, 1E2 ] '::vector, '[0x10,1e-50]'::vector
--> vector:extension | vector:extension | vector:extension
--> float32[1.0, 2.5, -3.0] | float32[1.0, 0.5, 100.0] | float32[16.0, 0.0]

SELECT '[0,-0,100000,1000000,123456.7,0.0001,0.00001,3.4e38,1e-45]'::vector::text
--> text:25
--> '[0,-0,100000,1e+06,123456.7,0.0001,1e-05,3.4e+38,1e-45]'

SELECT '[0.3,65519,6e-8,1e-9,-0]'::halfvec::text
--> text:25
--> '[0.30004883,65504,5.9604645e-08,0,-0]'

SELECT '[ ]'::vector
--> error 22000

SELECT '[1,,2]'::vector
--> error 22P02

SELECT '[true]'::vector
--> error 22P02

SELECT '["1"]'::vector
--> error 22P02

SELECT '[1]]'::vector
--> error 22P02

SELECT '[١]'::vector
--> error 22P02

SELECT '[nan]'::vector
--> error 22000

SELECT '[+Infinity]'::halfvec
--> error 22000

SELECT '[3.5e38]'::vector
--> error 22003

SELECT '[1e999]'::vector
--> error 22003

SELECT '[65520]'::halfvec
--> error 22003

SELECT '[1]'::vector(2)
--> error 22000

SELECT '[1]'::vector(1,1)
--> error 22023

SELECT '[1]'::halfvec(16001)
--> error 22023

SELECT ('[' || repeat('1,', 16000) || '1]')::vector
--> error 54000

-- Casts.
SELECT '{1,2}'::int[]::vector, '{1.5}'::numeric[]::halfvec, '{1e-50}'::float8[]::vector(1)
--> vector:extension | halfvec:extension | vector:extension
--> float32[1.0, 2.0] | float32[1.5] | float32[0.0]

SELECT '[0.1,2]'::vector::halfvec::vector::text, '[0.1]'::halfvec::real[]
--> text:25 | float4:1021
--> '[0.099975586,2]' | [0.0999756]

SELECT '{1e50}'::float8[]::vector
--> error 22000

SELECT '{1e50}'::numeric[]::vector
--> error 22003

SELECT '{1e5}'::real[]::halfvec
--> error 22003

SELECT '{1,NULL}'::int[]::halfvec
--> error 22004

SELECT '{{1}}'::int[]::vector
--> error 22000

SELECT '{}'::int[]::vector
--> error 22000

SELECT '{1}'::bigint[]::vector
--> error 42846

-- Arithmetic and functions.
SELECT a + b, a - b, a * b, a || b FROM (SELECT '[1,0.5]'::vector, '[4,-8]'::vector) AS t(a, b)
--> ?column?:extension | ?column?:extension | ?column?:extension | ?column?:extension
--> float32[5.0, -7.5] | float32[-3.0, 8.5] | float32[4.0, -4.0] | float32[1.0, 0.5, 4.0, -8.0]

SELECT '[65000]'::halfvec + '[1000]'
--> error 22003

SELECT '[0.0001]'::halfvec * '[0.0001]'
--> error 22003

SELECT '[1,2]'::halfvec - '[1]'
--> error 22000

SELECT array_fill(1, ARRAY[16000])::vector || '[1]'
--> error 54000

SELECT subvector('[1,2,3]'::vector, -1, 3), subvector('[1,2,3]'::halfvec, 3, 2147483647)
--> subvector:extension | subvector:extension
--> float32[1.0] | float32[3.0]

SELECT subvector('[1,2,3]'::vector, -5, 2)
--> error 22000

SELECT subvector('[1,2,3]'::vector, 3, -1)
--> error 22000

SELECT vector_norm('[3e38,3e38]'), l2_normalize('[3e38,-3e38]'::vector), l2_normalize('[0]'::halfvec)
--> vector_norm:701 | l2_normalize:extension | l2_normalize:extension
--> 4.24264e+38 | float32[0.707107, -0.707107] | float32[0.0]

SELECT binary_quantize('[1,0,-1,2,3,4,5,6,7,-0]'::vector)
--> binary_quantize:1560
--> '1001111110'

CREATE TABLE points (id int, v vector(2), h halfvec(2), free vector)
--> ok

INSERT INTO points VALUES (1, '[3,4]', '[2048,1]', '[1]'), (2, NULL, NULL, NULL),
  (3, '[-3,0]', '[1,1]', '[1,0]'), (4, '[-3,-0]', '[1,1]', '[-1,5,5]')
--> ok 4

SELECT id, vector_dims(v), vector_norm(v), l2_normalize(v), v::halfvec, h::vector, l2_norm(h),
  vector_dims(free), vector_norm(free) FROM points ORDER BY id
--> id:23 | vector_dims:23 | vector_norm:701 | l2_normalize:extension | v:extension | h:extension | l2_norm:701 | vector_dims:23 | vector_norm:701
--> 1 | 2 | 5.0 | float32[0.6, 0.8] | float32[3.0, 4.0] | float32[2048.0, 1.0] | 2048.0 | 1 | 1.0
--> 2 | None | None | None | None | None | None | None | None
--> 3 | 2 | 3.0 | float32[-1.0, 0.0] | float32[-3.0, 0.0] | float32[1.0, 1.0] | 1.41421 | 2 | 1.0
--> 4 | 2 | 3.0 | float32[-1.0, -0.0] | float32[-3.0, -0.0] | float32[1.0, 1.0] | 1.41421 | 3 | 7.14143

SELECT id FROM points ORDER BY free, id
--> id:23
--> 4
--> 1
--> 3
--> 2

SELECT count(DISTINCT v) FROM points
--> count:20
--> 2

SELECT sum(v), avg(v), sum(h), avg(h) FROM points
--> sum:extension | avg:extension | sum:extension | avg:extension
--> float32[-3.0, 4.0] | float32[-1.0, 1.33333] | float32[2048.0, 3.0] | float32[683.5, 1.0]

SELECT id > 1, avg(v) FROM points GROUP BY 1
--> ?column?:16 | avg:extension
--> False | float32[3.0, 4.0]
--> True | float32[-3.0, 0.0]

SELECT sum(free) FROM points
--> error 22000

SELECT v::vector(3) FROM points
--> error 22000

SELECT v::vector(3) FROM points WHERE id = 2
--> v:extension
--> None

SELECT sum('[3e38]'::vector) FROM points
--> error 22003

SELECT avg('[3e38]'::vector) FROM points
--> avg:extension
--> float32[3e+38]

-- Sparse vectors.
SELECT ' { 3 : 1e10 , 1:-0.5, 2:0 } / 5 '::sparsevec, '{1:1,1:0}/1'::sparsevec
--> sparsevec:extension | sparsevec:extension
--> '{1:-0.5,3:1e+10}/5' | '{1:1}/1'

SELECT '{1:1}/0'::sparsevec
--> error 22000

SELECT '{1:1}/1000000001'::sparsevec
--> error 54000

SELECT '{1:1e-50}/2'::sparsevec
--> error 22003

SELECT '{1:1,}/2'::sparsevec
--> error 22P02

SELECT '{1}/2'::sparsevec
--> error 22P02

SELECT '{99999999999999999999:1}/2'::sparsevec
--> error 22000

SELECT '{}/2'::sparsevec(3)
--> error 22000

SELECT '{1:1}/20000'::sparsevec::vector
--> error 54000

SELECT '{1:1e6}/2'::sparsevec::halfvec
--> error 22003

SELECT '{0,2,0}'::int[]::sparsevec, '[0,0.1]'::halfvec::sparsevec, '{2:7}/2'::sparsevec::halfvec
--> sparsevec:extension | sparsevec:extension | halfvec:extension
--> '{2:2}/3' | '{2:0.099975586}/2' | float32[0.0, 7.0]

CREATE TABLE sparse (s sparsevec)
--> ok

INSERT INTO sparse VALUES ('{}/3'), ('{}/2'), ('{1:1}/3'), ('{1:-1}/3'), ('{2:1}/3'), ('{2:-1}/3'),
  ('{1:1,3:-2}/3'), ('{1:1,2:2}/3'), ('{1:2}/3'), ('{2:-2}/3')
--> ok 10

SELECT s FROM sparse ORDER BY s
--> s:extension
--> '{1:-1}/3'
--> '{2:-2}/3'
--> '{2:-1}/3'
--> '{}/2'
--> '{}/3'
--> '{2:1}/3'
--> '{1:1,3:-2}/3'
--> '{1:1}/3'
--> '{1:1,2:2}/3'
--> '{1:2}/3'

SELECT s, s <-> q, s <#> q, s <=> q, s <+> q, l2_norm(s), l2_normalize(s)
  FROM sparse, CAST('{1:2,3:0.5}/3' AS sparsevec) AS q WHERE s <> '{}/2' ORDER BY s
--> s:extension | ?column?:701 | ?column?:701 | ?column?:701 | ?column?:701 | l2_norm:701 | l2_normalize:extension
--> '{1:-1}/3' | 3.04138 | 2.0 | 1.97014 | 3.5 | 1.0 | '{1:-1}/3'
--> '{2:-2}/3' | 2.87228 | -0.0 | 1.0 | 4.5 | 2.0 | '{2:-1}/3'
--> '{2:-1}/3' | 2.29129 | -0.0 | 1.0 | 3.5 | 1.0 | '{2:-1}/3'
--> '{}/3' | 2.06155 | -0.0 | nan | 2.5 | 0.0 | '{}/3'
--> '{2:1}/3' | 2.29129 | -0.0 | 1.0 | 3.5 | 1.0 | '{2:1}/3'
--> '{1:1,3:-2}/3' | 2.69258 | -1.0 | 0.78307 | 3.5 | 2.23607 | '{1:0.4472136,3:-0.8944272}/3'
--> '{1:1}/3' | 1.11803 | -2.0 | 0.0298575 | 1.5 | 1.0 | '{1:1}/3'
--> '{1:1,2:2}/3' | 2.29129 | -2.0 | 0.566139 | 3.5 | 2.23607 | '{1:0.4472136,2:0.8944272}/3'
--> '{1:2}/3' | 0.5 | -4.0 | 0.0298575 | 0.5 | 2.0 | '{1:1}/3'

SELECT '{1:3e38}/1'::sparsevec <-> '{1:-3e38}/1', '{1:3e38}/1'::sparsevec <=> '{1:3e38}/1'
--> ?column?:701 | ?column?:701
--> inf | nan

SELECT s <-> '{}/3' FROM sparse
--> error 22000

-- A number is rounded once, and the leftmost fault is the one reported.
SELECT '[1.00000005960464478, 3.4028235677973366e38, 1e-46, -0]'::vector::text
--> text:25
--> '[1.0000001,3.4028235e+38,0,-0]'

SELECT '[1e39, x]'::vector
--> error 22003

SELECT '[nan'::vector
--> error 22000

SELECT '[65520, x]'::halfvec
--> error 22003

SELECT '[ ]x'::vector
--> error 22000

SELECT ARRAY[1e-46]::vector
--> error 22003
