SELECT pg_advisory_lock(7), pg_try_advisory_lock(7), pg_try_advisory_lock_shared(7)
--> pg_advisory_lock:2278 | pg_try_advisory_lock:16 | pg_try_advisory_lock_shared:16
--> '' | True | True

SELECT pg_advisory_unlock(0, 7), pg_advisory_unlock(7), pg_advisory_unlock(7), pg_advisory_unlock(7)
--> pg_advisory_unlock:16 | pg_advisory_unlock:16 | pg_advisory_unlock:16 | pg_advisory_unlock:16
--> False | True | True | False

SELECT pg_advisory_unlock_all()
--> pg_advisory_unlock_all:2278
--> ''

SELECT pg_advisory_unlock_shared(7), pg_try_advisory_lock(NULL)
--> pg_advisory_unlock_shared:16 | pg_try_advisory_lock:16
--> False | None

SELECT pg_try_advisory_xact_lock(hashtext('migration')), pg_advisory_unlock(hashtext('migration'))
--> pg_try_advisory_xact_lock:16 | pg_advisory_unlock:16
--> True | False

SELECT set_limit(0.9), show_limit(), 'wren' % 'wrens'
--> set_limit:700 | show_limit:700 | ?column?:16
--> 0.9 | 0.9 | False

SELECT set_limit(2)
--> error 22023

CREATE TABLE nests AS SELECT g AS id, md5(g::text) AS name FROM generate_series(1, 3000) g
--> ok

CREATE INDEX nest_names ON nests (name)
--> ok

CREATE VIEW few_nests AS SELECT * FROM nests WHERE id < 3
--> ok

SELECT pg_relation_size('nests') > 50000, pg_relation_size('nest_names') > 50000,
    pg_indexes_size('nests') = pg_relation_size('nest_names'),
    pg_total_relation_size('nests') = pg_table_size('nests') + pg_indexes_size('nests'),
    pg_database_size(current_database()) >= pg_total_relation_size('nests')
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | True | True | True | True

SELECT pg_total_relation_size('few_nests'), pg_relation_size(1), pg_relation_size('nests', 'init')
--> pg_total_relation_size:20 | pg_relation_size:20 | pg_relation_size:20
--> 0 | None | 0

SELECT pg_relation_size('nests', 'spoon')
--> error 22023

SELECT pg_table_size('burrows')
--> error 42P01

SELECT pg_database_size('elsewhere')
--> error 3D000

CREATE EXTENSION pgcrypto
--> ok

CREATE EXTENSION "uuid-ossp"
--> ok

ALTER EXTENSION vector UPDATE
--> ok

SELECT encode(digest('é', 'SHA1'), 'hex'), digest('\x00'::bytea, 'md5'), hmac('a', 'key', 'sha256')
--> encode:25 | digest:17 | hmac:17
--> 'bf15be717ac1b080b4f1c456692825891ff5073d' | b'\x93\xb8\x85\xad\xfe\r\xa0\x89\xcd\xf64\x90O\xd5\x9fq' | b'x\x0c=\xb4\xce=\xe5\xb9\xe5X\x16\xfb\xa9\x8fY\x061\xd9l\x07Rq\xb2iv#\x8d_DD!\x9b'

SELECT digest('a', 'crc')
--> error 22023

SELECT length(gen_random_bytes(5))
--> length:23
--> 5

SELECT gen_random_bytes(0)
--> error 39000

SELECT uuid_generate_v5(uuid_ns_url(), 'é'), uuid_generate_v3(uuid_ns_dns(), 'a'), uuid_nil()
--> uuid_generate_v5:2950 | uuid_generate_v3:2950 | uuid_nil:2950
--> UUID(10e1d6de-dc68-53f0-883a-30ec870dd739) | UUID(4c104dd0-4821-30d5-9ce3-0e7a1f8b7c0d) | UUID(00000000-0000-0000-0000-000000000000)

SELECT no_such_function(1)
--> error 42883

SHOW no_such_setting
--> error 42704
