SELECT template, to_char(timestamptz '2033-01-02 15:04:05.678912Z', template)
  FROM unnest(ARRAY['YYYY-MM-DD"T"HH24:MI:SS.MS"Z"', 'FMDay, FMDDth FMMonth YYYY',
  'DAY|Month|dy|MON', 'HH12:MI am A.M.', 'IYYY-IW-ID IDDD', 'DDD D W WW Q CC J',
  'Y,YYY YYY YY Y BC', 'SSSS US FF2', 'RM rm', 'TZ OF TZH:TZM', 'yyyy-mm-dd hh24:mi', '\"YYYY\"',
  '']) template
--> template:25 | to_char:25
--> '' | None
--> 'DAY|Month|dy|MON' | 'SUNDAY   |January  |sun|JAN'
--> 'DDD D W WW Q CC J' | '002 1 1 01 1 21 2463600'
--> 'FMDay, FMDDth FMMonth YYYY' | 'Sunday, 2nd January 2033'
--> 'HH12:MI am A.M.' | '03:04 pm P.M.'
--> 'IYYY-IW-ID IDDD' | '2032-53-7 371'
--> 'RM rm' | 'I    i   '
--> 'SSSS US FF2' | '54245 678912 67'
--> 'TZ OF TZH:TZM' | 'UTC +00 +00:00'
--> 'Y,YYY YYY YY Y BC' | '2,033 033 33 3 AD'
--> 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"' | '2033-01-02T15:04:05.678Z'
--> '\\"YYYY\\"' | '"2033"'
--> 'yyyy-mm-dd hh24:mi' | '2033-01-02 15:04'

SELECT to_char(date '0044-03-15 BC', 'YYYY BC'), to_char(timestamp 'infinity', 'YYYY'),
  to_char(time '09:05', 'FMHH:MI PM'), to_char(interval '1 day 30:05:07', 'DD HH24:MI:SS'),
  to_char(interval '-5 min', 'HH24:MI')
--> to_char:25 | to_char:25 | to_char:25 | to_char:25 | to_char:25
--> '0044 BC' | None | '9:05 AM' | '01 30:05:07' | '00:-05'

SELECT to_char(interval '1 day', 'Day')
--> error 22007

SELECT text, to_timestamp(text, template) FROM (VALUES ('20330102150405', 'YYYYMMDDHH24MISS'),
  ('2 january 33', 'DD Month YY'), ('2033/1/2 3:04 PM', 'YYYY-MM-DD HH:MI AM'),
  ('2033-01-02T15:04:05.6', 'YYYY-MM-DD"T"HH24:MI:SS.MS'), ('2033-01-02 10:00 -03:30',
  'YYYY-MM-DD HH24:MI TZH:TZM'), ('2033-01-02 10:00 EST', 'YYYY-MM-DD HH24:MI TZ'), ('2032-53-7',
  'IYYY-IW-ID'), ('2032 366', 'YYYY DDD'), ('2033', 'YYYY-MM-DD'), ('3rd Feb 2033',
  'DDth Mon YYYY')) given (text, template)
--> text:25 | to_timestamp:1184
--> '2 january 33' | datetime(2033-01-02 00:00:00+00:00)
--> '2032 366' | datetime(2032-12-31 00:00:00+00:00)
--> '2032-53-7' | datetime(2033-01-02 00:00:00+00:00)
--> '2033' | datetime(2033-01-01 00:00:00+00:00)
--> '2033-01-02 10:00 -03:30' | datetime(2033-01-02 13:30:00+00:00)
--> '2033-01-02 10:00 EST' | datetime(2033-01-02 15:00:00+00:00)
--> '2033-01-02T15:04:05.6' | datetime(2033-01-02 15:04:05.600000+00:00)
--> '2033/1/2 3:04 PM' | datetime(2033-01-02 15:04:00+00:00)
--> '20330102150405' | datetime(2033-01-02 15:04:05+00:00)
--> '3rd Feb 2033' | datetime(2033-02-03 00:00:00+00:00)

SELECT to_date('2033-02-30', 'YYYY-MM-DD')
--> error 22008

SELECT to_date('2033-xx-01', 'YYYY-MM-DD')
--> error 22007

SELECT to_date('2033-01-01', 'IYYY-MM-DD')
--> error 22007

SELECT to_timestamp('15:00', 'HH:MI')
--> error 22007

SELECT template, to_char(1234.565, template), to_char(-0.5, template), to_char(7, template)
  FROM unnest(ARRAY['9999.99', 'FM9,999.00', 'FM9999.9999', '00000', '9G990D0', 'S9999', '9999S',
  '9999MI', 'SG9999', '9999PR', 'FM9999th', '99', 'L9999', '"about "FM9990%', '9999V99', '9.99EEEE',
  'FMRN']) template
--> template:25 | to_char:25 | to_char:25 | to_char:25
--> '"about "FM9990%' | 'about 1235%' | 'about -1%' | 'about 7%'
--> '00000' | ' 01235' | '-00001' | ' 00007'
--> '9.99EEEE' | ' 1.23e+03' | '-5.00e-01' | ' 7.00e+00'
--> '99' | ' ##' | ' -1' | '  7'
--> '9999.99' | ' 1234.57' | '    -.50' | '    7.00'
--> '9999MI' | '1235 ' | '   1-' | '   7 '
--> '9999PR' | ' 1235 ' | '   <1>' | '    7 '
--> '9999S' | '1235+' | '   1-' | '   7+'
--> '9999V99' | ' 123457' | '    -50' | '    700'
--> '9G990D0' | ' 1,234.6' | '    -0.5' | '     7.0'
--> 'FM9,999.00' | '1,234.57' | '-.50' | '7.00'
--> 'FM9999.9999' | '1234.565' | '-.5' | '7.'
--> 'FM9999th' | '1235th' | '-1' | '7th'
--> 'FMRN' | 'MCCXXXV' | '###############' | 'VII'
--> 'L9999' | '  1235' | '    -1' | '     7'
--> 'S9999' | '+1235' | '   -1' | '   +7'
--> 'SG9999' | '+1235' | '-   1' | '+   7'

SELECT to_char(2.5::float8, '9'), to_char(2.5, '9'), to_char(0.1::real, '0.999'),
  to_char(9223372036854775807, 'FM9,999,999,999,999,999,999'), to_char('NaN'::numeric, '9999')
--> to_char:25 | to_char:25 | to_char:25 | to_char:25 | to_char:25
--> ' 2' | ' 3' | ' 0.100' | '9,223,372,036,854,775,807' | '  NaN'

SELECT to_char(1, '9.9.9')
--> error 42601

SELECT to_char(1, 'S9MI')
--> error 42601

SELECT to_number('12,454.8-', '99G999D9S'), to_number('$1,234.56', 'L9,999.99'), to_number('<7>',
  '9PR'), to_number(' -42', '9999'), to_number('mmxxxiii', 'RN'), to_number('1', '')
--> to_number:1700 | to_number:1700 | to_number:1700 | to_number:1700 | to_number:1700 | to_number:1700
--> Decimal(-12454.8) | Decimal(1234.56) | Decimal(-7) | Decimal(-42) | Decimal(2033) | None

SELECT to_number('abc', '999')
--> error 22P02

SELECT to_number('IIII', 'RN')
--> error 22P02
