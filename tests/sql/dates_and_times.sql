-- Input, in the spellings that people use.
SELECT '2031-7-4'::date, '20310704'::date, '7/4/31'::date, 'July 4, 2031'::date,
  '04-Jul-2031'::date, '4 jul 31'::date, '2031.185'::date, 'J2463052'::date
--> date:1082 | date:1082 | date:1082 | date:1082 | date:1082 | date:1082 | date:1082 | date:1082
--> date(2031-07-04) | date(2031-07-04) | date(2031-07-04) | date(2031-07-04) | date(2031-07-04) | date(2031-07-04) | date(2031-07-04) | date(2031-07-04)

SELECT 'Fri, 04 Jul 2031 18:20:01 GMT'::timestamptz, 'Fri Jul 4 18:20:01 2031 PDT'::timestamptz,
  '2031-07-04T18:20:01.25+0530'::timestamptz, '20310704T182001Z'::timestamptz
--> timestamptz:1184 | timestamptz:1184 | timestamptz:1184 | timestamptz:1184
--> datetime(2031-07-04 18:20:01+00:00) | datetime(2031-07-05 01:20:01+00:00) | datetime(2031-07-04 12:50:01.250000+00:00) | datetime(2031-07-04 18:20:01+00:00)

SELECT '2031-07-04 6:20 pm'::timestamp, '2031-07-04 12:05 AM+02'::timestamptz,
  '2031-07-04 24:00'::timestamp, '2031-07-04 23:59:60'::timestamp,
  '2031-07-04 10:00 Asia/Kathmandu'::timestamptz, '2031-07-04 10:00 UTC+3'::timestamptz
--> timestamp:1114 | timestamptz:1184 | timestamp:1114 | timestamp:1114 | timestamptz:1184 | timestamptz:1184
--> datetime(2031-07-04 18:20:00) | datetime(2031-07-03 22:05:00+00:00) | datetime(2031-07-05 00:00:00) | datetime(2031-07-05 00:00:00) | datetime(2031-07-04 04:15:00+00:00) | datetime(2031-07-04 13:00:00+00:00)

SELECT '0044-03-15 BC'::date::text, '0044-03-15 11:00 BC'::timestamptz::text,
  '12345-01-02'::date::text, 'epoch'::timestamp, '-infinity'::date::text,
  'infinity'::timestamptz::text
--> text:25 | text:25 | text:25 | timestamp:1114 | text:25 | text:25
--> '0044-03-15 BC' | '0044-03-15 11:00:00+00 BC' | '12345-01-02' | datetime(1970-01-01 00:00:00) | '-infinity' | 'infinity'

SELECT '18:20'::time, '182001'::time, '6:20:01.5 pm'::time, '2031-07-04 01:02:03'::time,
  'allballs'::time, '24:00'::time::text
--> time:1083 | time:1083 | time:1083 | time:1083 | time:1083 | text:25
--> time(18:20:00) | time(18:20:01) | time(18:20:01.500000) | time(01:02:03) | time(00:00:00) | '24:00:00'

SELECT 'today'::date = current_date, 'tomorrow'::date - 'yesterday'::date,
  'now'::timestamptz = now(), localtimestamp = now()::timestamp, localtime = now()::time
--> ?column?:16 | ?column?:23 | ?column?:16 | ?column?:16 | ?column?:16
--> True | 2 | True | True | True

SELECT current_timestamp(0) = now()::timestamptz(0),
  transaction_timestamp() <= statement_timestamp(), statement_timestamp() <= clock_timestamp(),
  length(timeofday())
--> ?column?:16 | ?column?:16 | ?column?:16 | length:23
--> True | True | True | 35

SELECT '2031-04-31'::date
--> error 22008

SELECT '31/12/2031'::date
--> error 22008

SELECT '2031-07'::date
--> error 22007

SELECT '2031-07-04 25:00'::timestamp
--> error 22008

SELECT '2031-07-04 10:00+16'::timestamptz
--> error 22009

SELECT '2031-07-04 10:00 Mars/Olympus'::timestamptz
--> error 22023

SELECT '2031-07-04'::time
--> error 22007

SELECT ''::timestamp
--> error 22007

SELECT '4714-11-23 BC'::date
--> error 22008

-- Precision.
SELECT '2031-07-04 10:00:00.555'::timestamp(2), '1999-12-31 23:59:58.5'::timestamptz(0),
  '10:00:00.05'::time(1), '1.2345 s'::interval(3), pg_typeof(now()::timestamp(3))::text
--> timestamp:1114 | timestamptz:1184 | time:1083 | interval:1186 | pg_typeof:25
--> datetime(2031-07-04 10:00:00.560000) | datetime(1999-12-31 23:59:58+00:00) | time(10:00:00.100000) | timedelta(0:00:01.235000) | 'timestamp without time zone'

-- Arithmetic.
SELECT date '2031-01-31' + 30, 1 + date '2031-12-31', date '2031-03-01' - 1,
  date '2031-01-01' - date '1969-07-20', date '2031-01-01' + time '10:30',
  date '2031-03-31' - interval '1 month'
--> ?column?:1082 | ?column?:1082 | ?column?:1082 | ?column?:23 | ?column?:1114 | ?column?:1114
--> date(2031-03-02) | date(2032-01-01) | date(2031-02-28) | 22445 | datetime(2031-01-01 10:30:00) | datetime(2031-02-28 00:00:00)

SELECT time '23:30' + interval '45 min', time '00:10' - interval '1 day 20 min',
  time '01:00' - time '03:30', timestamp '2031-01-01' - timestamp '2031-01-03 06:00'
--> ?column?:1083 | ?column?:1083 | ?column?:1186 | ?column?:1186
--> time(00:15:00) | time(23:50:00) | timedelta(-1 day, 21:30:00) | timedelta(-3 days, 18:00:00)

SELECT (timestamp 'infinity' - interval '1 year')::text, (date 'infinity' + 1)::text,
  (timestamp '2031-01-01' + interval '-infinity')::text,
  (timestamp 'infinity' - timestamp '2031-01-01')::text, isfinite(date 'infinity')
--> text:25 | text:25 | text:25 | text:25 | isfinite:16
--> 'infinity' | 'infinity' | '-infinity' | 'infinity' | False

SELECT date 'infinity' - date '2031-01-01'
--> error 22008

SELECT timestamp '2031-01-01' + interval '300000 years'
--> error 22008

SELECT date '2031-01-01' + 2147483647
--> error 22008

SELECT date '2031-01-01' < timestamp '2031-01-01 00:00:01',
  timestamptz '2031-01-01 00:00+01' < date '2031-01-01',
  timestamp '2031-01-01' = timestamptz '2031-01-01 00:00Z', greatest(date '2031-01-01',
  timestamp '2030-01-01')
--> ?column?:16 | ?column?:16 | ?column?:16 | greatest:1114
--> True | True | True | datetime(2031-01-01 00:00:00)

SELECT age(timestamp '2031-03-01', timestamp '2030-01-31 12:00')::text, age(date '2000-02-29',
  date '2031-02-28')::text, age(current_date::timestamp)::text
--> age:25 | age:25 | age:25
--> '1 year 1 mon 12:00:00' | '-30 years -11 mons -28 days' | '00:00:00'

SELECT (date '2031-01-01', date '2031-02-01') OVERLAPS (date '2031-02-01', date '2031-03-01'),
  (timestamp '2031-01-01', interval '40 days') OVERLAPS (timestamp '2031-03-01',
  timestamp '2031-02-01'), (time '10:00', NULL::time) OVERLAPS (time '09:00', time '11:00'),
  (time '10:00', NULL::time) OVERLAPS (time '11:00', time '12:00')
--> overlaps:16 | overlaps:16 | overlaps:16 | overlaps:16
--> False | True | True | None

SELECT make_date(-44, 3, 15)::text, make_time(8, 15, 23.5), make_timestamp(2031, 7, 4, 1, 2, 3),
  make_timestamptz(2031, 7, 4, 1, 2, 3, 'America/Lima'), make_date(day => 2, month => 1,
  year => 2031), to_timestamp(1940955601.25), date(timestamp '2031-07-04 10:00')
--> make_date:25 | make_time:1083 | make_timestamp:1114 | make_timestamptz:1184 | make_date:1082 | to_timestamp:1184 | date:1082
--> '0044-03-15 BC' | time(08:15:23.500000) | datetime(2031-07-04 01:02:03) | datetime(2031-07-04 06:02:03+00:00) | date(2031-01-02) | datetime(2031-07-04 18:20:01.250000+00:00) | date(2031-07-04)

SELECT make_date(2031, 2, 29)
--> error 22008

SELECT make_time(10, 60, 0)
--> error 22008

SELECT to_timestamp('NaN'::float8)
--> error 22008

-- Fields.
SELECT unit, extract(year FROM date '2031-01-01'), date_part(unit,
  timestamptz '2033-01-02 03:04:05.678Z') FROM unnest(ARRAY['millennium', 'century', 'decade',
  'years', 'isoyear', 'quarter', 'mon', 'week', 'day', 'dow', 'isodow', 'doy', 'hour', 'minute',
  'second', 'ms', 'microseconds', 'epoch', 'timezone']) unit
--> unit:25 | extract:1700 | date_part:701
--> 'century' | Decimal(2031) | 21.0
--> 'day' | Decimal(2031) | 2.0
--> 'decade' | Decimal(2031) | 203.0
--> 'dow' | Decimal(2031) | 0.0
--> 'doy' | Decimal(2031) | 2.0
--> 'epoch' | Decimal(2031) | 1988250000.0
--> 'hour' | Decimal(2031) | 3.0
--> 'isodow' | Decimal(2031) | 7.0
--> 'isoyear' | Decimal(2031) | 2032.0
--> 'microseconds' | Decimal(2031) | 5678000.0
--> 'millennium' | Decimal(2031) | 3.0
--> 'minute' | Decimal(2031) | 4.0
--> 'mon' | Decimal(2031) | 1.0
--> 'ms' | Decimal(2031) | 5678.0
--> 'quarter' | Decimal(2031) | 1.0
--> 'second' | Decimal(2031) | 5.678
--> 'timezone' | Decimal(2031) | 0.0
--> 'week' | Decimal(2031) | 53.0
--> 'years' | Decimal(2031) | 2033.0

SELECT extract(second FROM time '10:00:01.5'),
  extract(milliseconds FROM timestamp '2031-01-01 00:00:01.5'),
  extract(epoch FROM date '2031-01-01'), extract(julian FROM timestamp '2031-01-01 08:00'),
  extract(year FROM date '0001-01-01 BC'), extract(century FROM date '2000-12-31'),
  extract(year FROM timestamp 'infinity'), extract(month FROM timestamp 'infinity')
--> extract:1700 | extract:1700 | extract:1700 | extract:1700 | extract:1700 | extract:1700 | extract:1700 | extract:1700
--> Decimal(1.500000) | Decimal(1500.000) | Decimal(1924992000) | Decimal(2462868.33333333333333333333) | Decimal(-1) | Decimal(20) | Decimal(Infinity) | None

SELECT extract(hour FROM date '2031-01-01')
--> error 0A000

SELECT date_part('fortnight', now())
--> error 22023

SELECT unit, date_trunc(unit, timestamp '2031-08-17 13:14:15.678912')
  FROM unnest(ARRAY['millennium', 'century', 'decade', 'year', 'quarter', 'month', 'week', 'day',
  'hour', 'minute', 'second', 'milliseconds']) unit
--> unit:25 | date_trunc:1114
--> 'century' | datetime(2001-01-01 00:00:00)
--> 'day' | datetime(2031-08-17 00:00:00)
--> 'decade' | datetime(2030-01-01 00:00:00)
--> 'hour' | datetime(2031-08-17 13:00:00)
--> 'millennium' | datetime(2001-01-01 00:00:00)
--> 'milliseconds' | datetime(2031-08-17 13:14:15.678000)
--> 'minute' | datetime(2031-08-17 13:14:00)
--> 'month' | datetime(2031-08-01 00:00:00)
--> 'quarter' | datetime(2031-07-01 00:00:00)
--> 'second' | datetime(2031-08-17 13:14:15)
--> 'week' | datetime(2031-08-11 00:00:00)
--> 'year' | datetime(2031-01-01 00:00:00)

SELECT date_trunc('dow', now())
--> error 22023

SELECT date_bin('15 min', timestamp '2031-01-01 10:44', timestamp '2040-01-01 00:02'),
  date_trunc('day', timestamptz '2031-01-01 20:00Z', 'Asia/Tokyo')
--> date_bin:1114 | date_trunc:1184
--> datetime(2031-01-01 10:32:00) | datetime(2031-01-01 15:00:00+00:00)

SELECT date_bin('1 month', now(), now())
--> error 0A000

SELECT generate_series(timestamp '2031-01-31', timestamp '2031-04-30', '1 month'),
  generate_series(date '2031-01-03', date '2031-01-01', '-1 day')
--> generate_series:1114 | generate_series:1184
--> datetime(2031-01-31 00:00:00) | datetime(2031-01-03 00:00:00+00:00)
--> datetime(2031-02-28 00:00:00) | datetime(2031-01-02 00:00:00+00:00)
--> datetime(2031-03-28 00:00:00) | datetime(2031-01-01 00:00:00+00:00)
--> datetime(2031-04-28 00:00:00) | None

SELECT generate_series(now(), now(), '0 days')
--> error 22023

-- Whole columns take another path than single values, unless one of them is extreme.
CREATE TABLE visits (id int, at timestamptz)
--> ok

INSERT INTO visits SELECT n,
  CASE WHEN n % 9 > 0 THEN timestamptz '2024-03-08 05:30Z' + n * interval '3 hours' END
  FROM generate_series(1, 40) n
--> ok 40

SET TIME ZONE 'America/Chicago'
--> ok

SELECT date_trunc('day', at)::text, count(*), min(at::time), max(extract(hour FROM at)),
  max(at + interval '1 month 1 day')::text, min(at::date - 7) FROM visits GROUP BY 1 ORDER BY 1
--> date_trunc:25 | count:20 | min:1083 | max:1700 | max:25 | min:1082
--> '2024-03-08 00:00:00-06' | 8 | time(02:30:00) | Decimal(23) | '2024-04-09 23:30:00-05' | date(2024-03-01)
--> '2024-03-09 00:00:00-06' | 7 | time(05:30:00) | Decimal(23) | '2024-04-10 23:30:00-05' | date(2024-03-02)
--> '2024-03-10 00:00:00-06' | 6 | time(03:30:00) | Decimal(21) | '2024-04-11 21:30:00-05' | date(2024-03-03)
--> '2024-03-11 00:00:00-05' | 7 | time(00:30:00) | Decimal(21) | '2024-04-12 21:30:00-05' | date(2024-03-04)
--> '2024-03-12 00:00:00-05' | 7 | time(00:30:00) | Decimal(21) | '2024-04-13 21:30:00-05' | date(2024-03-05)
--> '2024-03-13 00:00:00-05' | 1 | time(00:30:00) | Decimal(0) | '2024-04-14 00:30:00-05' | date(2024-03-06)
--> None | 4 | None | None | None | None

INSERT INTO visits VALUES (41, 'infinity')
--> ok 1

SELECT max(at + interval '1 day')::text, count(extract(day FROM at)), max(at::date)::text
  FROM visits
--> max:25 | count:20 | max:25
--> 'infinity' | 36 | 'infinity'

-- A day is not always 24 hours. Skipped and repeated times are read as standard time.
SELECT timestamptz '2024-03-09 12:00' + interval '1 day',
  timestamptz '2024-03-09 12:00' + interval '24 hours', '2024-03-10 02:30'::timestamptz::text,
  '2024-11-03 01:30'::timestamptz::text, '1850-01-01 12:00Z'::timestamptz::text
--> ?column?:1184 | ?column?:1184 | text:25 | text:25 | text:25
--> datetime(2024-03-10 12:00:00-05:00) | datetime(2024-03-10 13:00:00-05:00) | '2024-03-10 03:30:00-05' | '2024-11-03 01:30:00-06' | '1850-01-01 06:09:24-05:50:36'

SELECT date_trunc('hour', timestamptz '2024-11-03 01:30-05')::text,
  extract(timezone_hour FROM timestamptz '2024-07-01'), date '2024-07-01'::timestamptz,
  timestamptz '2024-07-01 00:00Z' AT LOCAL, date_add('2024-03-30 12:00Z', '1 day', 'Europe/Rome')
--> date_trunc:25 | extract:1700 | timestamptz:1184 | timezone:1114 | date_add:1184
--> '2024-11-03 01:00:00-05' | Decimal(-5) | datetime(2024-07-01 00:00:00-05:00) | datetime(2024-06-30 19:00:00) | datetime(2024-03-31 06:00:00-05:00)

SELECT timestamptz '2031-07-04 12:00Z' AT TIME ZONE 'JST',
  timestamptz '2031-07-04 12:00Z' AT TIME ZONE '+02',
  timestamptz '2031-07-04 12:00Z' AT TIME ZONE interval '2 hours',
  timestamp '2031-07-04 12:00' AT TIME ZONE 'australia/perth'
--> timezone:1114 | timezone:1114 | timezone:1114 | timezone:1184
--> datetime(2031-07-04 21:00:00) | datetime(2031-07-04 10:00:00) | datetime(2031-07-04 14:00:00) | datetime(2031-07-03 23:00:00-05:00)

SELECT now() AT TIME ZONE 'Atlantis'
--> error 22023

SET TIME ZONE 5.5
--> ok

SHOW TimeZone
--> TimeZone:25
--> '<+05:30>-05:30'

SELECT '2024-03-10 02:30'::timestamptz::text
--> text:25
--> '2024-03-10 02:30:00+05:30'

SET TIME ZONE 'CET-1CEST,M3.5.0,M10.5.0/3'
--> ok

SELECT '2024-03-10 02:30'::timestamptz::text, '2024-07-01 00:00Z'::timestamptz::text
--> text:25 | text:25
--> '2024-03-10 02:30:00+01' | '2024-07-01 02:00:00+02'

SET TIME ZONE 'Atlantis'
--> error 22023

SET DateStyle = 'ISO, DMY'
--> ok

SELECT '31/12/2031'::date, '7/4/31'::date
--> date:1082 | date:1082
--> date(2031-12-31) | date(2031-04-07)

-- An abbreviation means what it meant at the time, and first of all in the session's own zone.
SELECT (t || ' ' || z)::timestamptz::text, ((t || 'Z')::timestamptz AT TIME ZONE z)::text
FROM unnest('{1900-01-01 12:00,2011-03-27 01:59,2011-03-27 03:00,2012-06-01 12:00,2014-10-26 01:00,2020-01-01 00:00}'::text[]) t,
unnest('{MSK,VET,MMT}'::text[]) z
--> text:25 | timezone:25
--> '1900-01-01 06:30:00+01' | '1900-01-01 18:30:00'
--> '1900-01-01 10:00:00+01' | '1900-01-01 15:00:00'
--> '1900-01-01 17:27:40+01' | '1900-01-01 07:32:20'
--> '2011-03-26 20:29:00+01' | '2011-03-27 08:29:00'
--> '2011-03-26 21:30:00+01' | '2011-03-27 09:30:00'
--> '2011-03-26 23:59:00+01' | '2011-03-27 05:59:00'
--> '2011-03-27 00:00:00+01' | '2011-03-27 07:00:00'
--> '2011-03-27 08:29:00+02' | '2011-03-26 21:29:00'
--> '2011-03-27 09:30:00+02' | '2011-03-26 22:30:00'
--> '2012-06-01 07:30:00+02' | '2012-06-01 18:30:00'
--> '2012-06-01 10:00:00+02' | '2012-06-01 16:00:00'
--> '2012-06-01 18:30:00+02' | '2012-06-01 07:30:00'
--> '2014-10-25 20:30:00+02' | '2014-10-26 07:30:00'
--> '2014-10-26 00:00:00+02' | '2014-10-26 04:00:00'
--> '2014-10-26 06:30:00+01' | '2014-10-25 20:30:00'
--> '2019-12-31 18:30:00+01' | '2020-01-01 06:30:00'
--> '2019-12-31 22:00:00+01' | '2020-01-01 03:00:00'
--> '2020-01-01 05:00:00+01' | '2019-12-31 20:00:00'

SELECT to_timestamp('2012-06-01 12 MSK x', 'YYYY-MM-DD HH24 TZ x')::text
--> to_timestamp:25
--> '2012-06-01 10:00:00+02'

SELECT '2000-01-01 00:00 CET DST'::timestamptz::text, '2000-01-01 00:00+02 DST'::timestamptz::text
--> text:25 | text:25
--> '1999-12-31 23:00:00+01' | '1999-12-31 22:00:00+01'

SELECT '2000-01-01 00:00 CEST DST'::timestamptz
--> error 22007

SELECT '2000-01-01 00:00 Europe/Paris DST'::timestamptz
--> error 22007

SELECT '2000-01-01 00:00 DST'::timestamptz
--> error 22007

SET TIME ZONE 'Asia/Kolkata'
--> ok

SELECT '2000-01-01 00:00 IST'::timestamptz::text, '2000-01-01 00:00 LMT'::timestamptz::text,
'1890-01-01 00:00 MMT'::timestamptz::text, (timestamp '2000-01-01' AT TIME ZONE 'ist')::text
--> text:25 | text:25 | text:25 | timezone:25
--> '2000-01-01 00:00:00+05:30' | '1999-12-31 23:36:32+05:30' | '1890-01-01 00:00:00+05:21:10' | '2000-01-01 00:00:00+05:30'

SET TIME ZONE 'UTC'
--> ok

SELECT '2000-01-01 00:00 IST'::timestamptz::text
--> text:25
--> '1999-12-31 22:00:00+00'

SELECT '2000-01-01 00:00 LMT'::timestamptz
--> error 22007

SELECT t::timestamptz AT TIME ZONE 'UTC', t::timestamp, t::date FROM unnest(ARRAY['2026-01-01 05:00+00', '2026-01-01T23:59-08', '2026-01-01 24:00', '2026-01-01 05:00:01.5+14:45', '2026-01-01 05:00Z']) t
--> timezone:1114 | t:1114 | t:1082
--> datetime(2025-12-31 14:15:01.500000) | datetime(2026-01-01 05:00:01.500000) | date(2026-01-01)
--> datetime(2026-01-01 05:00:00) | datetime(2026-01-01 05:00:00) | date(2026-01-01)
--> datetime(2026-01-01 05:00:00) | datetime(2026-01-01 05:00:00) | date(2026-01-01)
--> datetime(2026-01-02 00:00:00) | datetime(2026-01-02 00:00:00) | date(2026-01-01)
--> datetime(2026-01-02 07:59:00) | datetime(2026-01-01 23:59:00) | date(2026-01-01)
