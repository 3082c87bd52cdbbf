SET log_statement = none;
SET log_min_duration_statement = -1;
CREATE ROLE orders LOGIN PASSWORD 'made-up-orders' IN ROLE pg_read_all_data, pg_write_all_data;
CREATE ROLE dispatch LOGIN PASSWORD 'made-up-dispatch' IN ROLE pg_read_all_data, pg_write_all_data;
CREATE ROLE analyst LOGIN PASSWORD 'made-up-analyst' IN ROLE pg_read_all_data;
CREATE DATABASE couriers;
\c couriers
SET log_statement = none;
SET log_min_duration_statement = -1;
CREATE TABLE restaurants AS
  SELECT n AS id, 'Kitchen ' || n AS name, CASE WHEN n % 2 > 0 THEN 4.5::float END AS rating FROM generate_series(1, 200) n;
CREATE TABLE couriers AS SELECT n AS id, now() AS assigned_at FROM generate_series(1, 80) n;
CREATE TABLE orders (id serial PRIMARY KEY, customer int, restaurant int);
INSERT INTO orders (customer, restaurant) SELECT n % 1000 + 1, n % 200 + 1 FROM generate_series(1, 30000) n;
CREATE TABLE order_items AS SELECT n % 30000 + 1 AS order_id, 250 + n % 900 AS cents FROM generate_series(1, 400000) n;
CREATE INDEX orders_customer_idx ON orders (customer);
CREATE INDEX order_items_order_id_idx ON order_items (order_id);
VACUUM ANALYZE;
