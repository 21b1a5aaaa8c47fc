SELECT text, text::interval::text FROM unnest(ARRAY['1.5 years', '1.5 mons', '2 weeks ago',
  '@ 1h30m', '1 day -1 hour', '-1-2 3 4:05:06', '90', '1:30', '1:30.5', '1 day, 0:00:01',
  '250 ms 3 us', '1 century', 'P1Y2M3DT4H5M6.5S', 'P2W', 'PT-90M', 'P0001-02-03T04:05:06',
  '-infinity', '0']) text
--> text:25 | text:25
--> '-1-2 3 4:05:06' | '-1 years -2 mons +3 days 04:05:06'
--> '-infinity' | '-infinity'
--> '0' | '00:00:00'
--> '1 century' | '100 years'
--> '1 day -1 hour' | '1 day -01:00:00'
--> '1 day, 0:00:01' | '1 day 00:00:01'
--> '1.5 mons' | '1 mon 15 days'
--> '1.5 years' | '1 year 6 mons'
--> '1:30' | '01:30:00'
--> '1:30.5' | '00:01:30.5'
--> '2 weeks ago' | '-14 days'
--> '250 ms 3 us' | '00:00:00.250003'
--> '90' | '00:01:30'
--> '@ 1h30m' | '01:30:00'
--> 'P0001-02-03T04:05:06' | '1 year 2 mons 3 days 04:05:06'
--> 'P1Y2M3DT4H5M6.5S' | '1 year 2 mons 3 days 04:05:06.5'
--> 'P2W' | '14 days'
--> 'PT-90M' | '-01:30:00'

SELECT interval '14 months 3 days', interval '-90 min', '1 year'::interval
--> interval:1186 | interval:1186 | interval:1186
--> timedelta(428 days, 0:00:00) | timedelta(-1 day, 22:30:00) | timedelta(365 days, 0:00:00)

SELECT '1 day 2 days'::interval
--> error 22007

SELECT 'three days'::interval
--> error 22007

SELECT '1:75'::interval
--> error 22015

SELECT '3000000000 days'::interval
--> error 22015

SELECT '200000000 years'::interval
--> error 22008

-- A qualifier gives a bare number its unit, and drops the smaller fields.
SELECT interval '3' day, (interval '3' year)::text, interval '1 2' day to hour,
  interval '1:30' minute to second, interval '1 day 2:03:04' hour, interval '1.2345' second(2),
  (interval '17 months 4 days'::interval year)::text
--> interval:1186 | text:25 | interval:1186 | interval:1186 | interval:1186 | interval:1186 | text:25
--> timedelta(3 days, 0:00:00) | '3 years' | timedelta(1 day, 2:00:00) | timedelta(0:01:30) | timedelta(1 day, 2:00:00) | timedelta(0:00:01.230000) | '1 year'

CREATE TABLE timers (id int, length interval day to minute)
--> ok

INSERT INTO timers VALUES (1, '1 day 2:03:04'), (2, '26:03'), (3, '-5 min'), (4, NULL), (5,
  '1 month')
--> ok 5

SELECT id, length::text FROM timers ORDER BY length, id
--> id:23 | length:25
--> 3 | '-00:05:00'
--> 1 | '1 day 02:03:00'
--> 5 | '1 mon'
--> 2 | '26:03:00'
--> 4 | None

SELECT count(DISTINCT length), sum(length)::text, avg(length)::text, max(length)::text,
  (avg(length) FILTER (WHERE id = 4))::text FROM timers
--> count:20 | sum:25 | avg:25 | max:25 | avg:25
--> 3 | '1 mon 1 day 28:01:00' | '7 days 25:00:15' | '1 mon' | None

SELECT (interval '1 month' / 7)::text, (interval '1 month 1 day' * 1.5)::text,
  (-0.5 * interval '3 days')::text, (interval '1 day' - interval '1 hour')::text,
  (-interval '1 mon -1 day')::text, (interval 'infinity' * -2)::text
--> text:25 | text:25 | text:25 | text:25 | text:25 | text:25
--> '4 days 06:51:25.6896' | '1 mon 16 days 12:00:00' | '-1 days -12:00:00' | '1 day -01:00:00' | '-1 mons +1 day' | '-infinity'

SELECT interval '1 day' / 0
--> error 22012

SELECT interval '2000000000 days' * 2
--> error 22008

SELECT interval 'infinity' - interval 'infinity'
--> error 22008

SELECT justify_hours('50 hours')::text, justify_days('65 days')::text,
  justify_interval('1 mon -1 hour')::text, justify_hours('1 day -1 hour')::text
--> justify_hours:25 | justify_days:25 | justify_interval:25 | justify_hours:25
--> '2 days 02:00:00' | '2 mons 5 days' | '29 days 23:00:00' | '23:00:00'

SELECT extract(epoch FROM interval '1 year 1 mon 1 s'), extract(month FROM interval '-14 months'),
  extract(second FROM interval '-61.5 s'), date_part('days', interval '40 days 30 hours'),
  extract(week FROM interval '15 days')
--> extract:1700 | extract:1700 | extract:1700 | date_part:701 | extract:1700
--> Decimal(34149601.000000) | Decimal(-2) | Decimal(-1.500000) | 40.0 | Decimal(2)

SELECT extract(dow FROM interval '1 day')
--> error 0A000

SELECT date_trunc('hour', interval '1 day -2:30')::text, date_trunc('quarter',
  interval '17 months 3 days')::text, make_interval(1, 2, 3, 4, 5, 6, 7.5)::text,
  make_interval(mins => 90), interval '25 hours'::time, time '10:30'::interval
--> date_trunc:25 | date_trunc:25 | make_interval:25 | make_interval:1186 | time:1083 | interval:1186
--> '1 day -02:00:00' | '1 year 3 mons' | '1 year 2 mons 25 days 05:06:07.5' | timedelta(1:30:00) | time(01:00:00) | timedelta(10:30:00)

SET IntervalStyle = iso_8601
--> ok

SELECT '1 year 2 mons -3 days 04:00:06.5'::interval::text, '0'::interval::text,
  '2 days'::interval::text
--> text:25 | text:25 | text:25
--> 'P1Y2M-3DT4H6.5S' | 'PT0S' | 'P2D'

SELECT i::interval::text FROM unnest('{P0001-06,P0002,PT10,PT10:30,P0002-10-15T1H,P1YT10:30:20.5,P00021015T103020.5,P1.5-1,P-1--2,P1e1Y,P1DT}'::text[]) i
--> i:25
--> 'P-1Y-2M'
--> 'P10Y'
--> 'P1D'
--> 'P1Y6M'
--> 'P1Y7M'
--> 'P1YT10H30M20.5S'
--> 'P2Y'
--> 'P2Y10M15DT10H30M20S'
--> 'P2Y10M15DT1H'
--> 'PT10H'
--> 'PT10H30M'

SELECT interval 'P1Y2'
--> error 22007

SELECT interval 'P1e16Y'
--> error 22015

SELECT to_char(i, 'RM|rm|Q') FROM unnest('{0,1 day,1 year,-1 year,5 mons,-5 mons}'::interval[]) i
--> to_char:25
--> 'I   |i   |'
--> 'V   |v   |2'
--> 'VIII|viii|-1'
--> 'XII |xii |'
--> '||'
--> '||'
