SET statement_timeout = '1.5min'
--> ok

SHOW statement_timeout
--> statement_timeout:25
--> '90s'

SET statement_timeout = '1 fortnight'
--> error 22023

SET statement_timeout = -1
--> error 22023

RESET statement_timeout
--> ok

SET work_mem TO '2048MB'
--> ok

SHOW work_mem
--> work_mem:25
--> '2GB'

SET enable_seqscan = no
--> ok

SHOW ENABLE_SEQSCAN
--> enable_seqscan:25
--> 'off'

SET enable_seqscan = perhaps
--> error 22023

SET work_mem = 1, 2
--> error 22023

SET server_version = '9'
--> error 55P02

SET no_such_setting = 1
--> error 42704

SHOW no_such_setting
--> error 42704

SET search_path = "$user", 'Two Words', Public
--> ok

SHOW search_path
--> search_path:25
--> '"$user", "Two Words", public'

SELECT set_config('search_path', 'a,,b', false)
--> error 22023

SET SCHEMA 'public'
--> ok

SHOW search_path
--> search_path:25
--> 'public'

SET TIME ZONE 'europe/paris'
--> ok

SHOW TIME ZONE
--> TimeZone:25
--> 'Europe/Paris'

SET TIME ZONE INTERVAL '-08:30' HOUR TO MINUTE
--> ok

SELECT timestamptz '2024-01-01 00:00+00'::text, current_setting('timezone')
--> text:25 | current_setting:25
--> '2023-12-31 15:30:00-08:30' | '<-08:30>+08:30'

SET TIME ZONE 'Nowhere/Land'
--> error 22023

SET TIME ZONE 'UTC'
--> ok

SET datestyle = iso, dmy
--> ok

SELECT date '01/02/2024'::text, current_setting('datestyle')
--> text:25 | current_setting:25
--> '2024-02-01' | 'ISO, DMY'

SET datestyle = iso
--> ok

SHOW datestyle
--> DateStyle:25
--> 'ISO, DMY'

RESET datestyle
--> ok

SET default_text_search_config = 'simple'
--> ok

SHOW default_text_search_config
--> default_text_search_config:25
--> 'pg_catalog.simple'

SET default_text_search_config = 'klingon'
--> error 22023

SELECT current_setting('app.tenant', true)
--> current_setting:25
--> None

SELECT current_setting('app.tenant')
--> error 42704

BEGIN
--> ok

SET LOCAL app.tenant = 'a'
--> ok

SAVEPOINT s
--> ok

SELECT set_config('App.Tenant', 'b', false)
--> set_config:25
--> 'b'

ROLLBACK TO s
--> ok

SHOW app.tenant
--> app.tenant:25
--> 'a'

SELECT set_config('transaction_isolation', 'serializable', true)
--> error 25001

ROLLBACK
--> ok

-- The name stays known after its value is gone.
SELECT current_setting('app.tenant')
--> current_setting:25
--> ''

BEGIN
--> ok

SET app.tenant = 'kept'
--> ok

SET LOCAL app.tenant = 'passing'
--> ok

SET default_transaction_isolation = 'repeatable read'
--> ok

SHOW transaction_isolation
--> transaction_isolation:25
--> 'read committed'

COMMIT
--> ok

SELECT current_setting('app.tenant') AS tenant, current_setting('transaction_isolation') AS isolation
--> tenant:25 | isolation:25
--> 'kept' | 'repeatable read'

RESET ALL
--> ok

SELECT current_setting('app.tenant') AS tenant, current_setting('transaction_isolation') AS isolation
--> tenant:25 | isolation:25
--> '' | 'read committed'

SELECT set_config(NULL, 'a', false)
--> error 22004

SELECT pg_backend_pid() > 0 AS running, pg_sleep(0.001)::text AS slept
--> running:16 | slept:25
--> True | ''

SELECT set_config('TimeZone', repeat('9', 400), true)
--> error 22023

SELECT set_config('TimeZone', '-' || repeat('9', 400) || '.5', true)
--> error 22023

SELECT set_config('TimeZone', repeat('0', 20) || '3', true)
--> set_config:25
--> '<+03>-03'

SELECT extract(hour FROM timestamptz '2020-01-01 12:00Z' AT TIME ZONE 'UTC+00000000003')
--> extract:1700
--> Decimal(9)

SELECT set_config('TimeZone', '1e1', true)
--> set_config:25
--> '<+10>-10'

SELECT set_config('synchronous_commit', v, true) FROM unnest('{false,1,remote_apply}'::text[]) v
--> set_config:25
--> 'off'
--> 'on'
--> 'remote_apply'

SET synchronous_commit = never
--> error 22023

SET statement_timeout = 20
--> ok

SELECT pg_sleep(5)
--> error 57014
