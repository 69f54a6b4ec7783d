-- Work for the database: inserts, indexes, a join, grouping and a window.
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, amount REAL, note TEXT);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 700000)
INSERT INTO orders
SELECT n, n * 7919 % 50021, n * 104729 % 9973 / 10.0, printf('note %x', n * 2654435761 % 1000003)
FROM counter;
CREATE INDEX by_customer ON orders (customer);
CREATE INDEX by_note ON orders (note);
CREATE TABLE totals AS SELECT customer, sum(amount) AS total FROM orders GROUP BY customer;
SELECT count(*) FROM orders JOIN totals USING (customer) WHERE amount * 10 > total AND note LIKE '%a%';
SELECT max(running) FROM (SELECT sum(amount) OVER (PARTITION BY customer ORDER BY id) AS running FROM orders);
