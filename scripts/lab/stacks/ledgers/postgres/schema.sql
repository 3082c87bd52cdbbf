CREATE ROLE ledgers;
CREATE ROLE invoices LOGIN IN ROLE ledgers;
CREATE ROLE customers LOGIN IN ROLE ledgers;
CREATE ROLE controlling LOGIN IN ROLE ledgers;
CREATE DATABASE ledgers OWNER ledgers;
\connect ledgers
SET ROLE ledgers;

CREATE TABLE customers AS SELECT id, 10000 + id || ' Berlin' AS town FROM generate_series(1, 900) id;
ALTER TABLE customers ADD PRIMARY KEY (id);
CREATE TABLE numbering AS SELECT 12000 AS last;

CREATE SCHEMA store;
CREATE TABLE store.invoices (id int PRIMARY KEY, customer_id int, cents int);
INSERT INTO store.invoices SELECT n, 1 + n % 899, n FROM generate_series(1, 12000) n;
CREATE INDEX invoices_customer ON store.invoices (customer_id);
ANALYZE;

-- The lab's tables are small and in memory. This wait stands for the disk reads of a large one, and burns no CPU.
CREATE FUNCTION read_page(id int) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS
  $$ BEGIN IF id % 100 = 0 THEN PERFORM pg_sleep(0.022); END IF; RETURN true; END $$;
CREATE VIEW invoices AS SELECT * FROM store.invoices WHERE read_page(id);
