-- After pgbench's standard script: whether every balance is the sum of its history, and the count of transactions.
SELECT NOT EXISTS (
    SELECT FROM (
        SELECT 'account' AS kind, aid AS id, abalance AS amount FROM pgbench_accounts WHERE abalance <> 0
        UNION ALL SELECT 'teller', tid, tbalance FROM pgbench_tellers
        UNION ALL SELECT 'branch', bid, bbalance FROM pgbench_branches
        UNION ALL SELECT 'account', aid, -delta FROM pgbench_history
        UNION ALL SELECT 'teller', tid, -delta FROM pgbench_history
        UNION ALL SELECT 'branch', bid, -delta FROM pgbench_history
    ) AS entries GROUP BY kind, id HAVING sum(amount) <> 0
), (SELECT count(*) FROM pgbench_history)
