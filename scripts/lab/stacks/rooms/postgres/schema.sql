CREATE ROLE rooms LOGIN;
CREATE DATABASE rooms OWNER rooms;
\c rooms rooms
CREATE TABLE bookings (
  id serial PRIMARY KEY,
  hotel int NOT NULL,
  nights int NOT NULL CHECK (nights > 0),
  created_at timestamptz NOT NULL DEFAULT now(),
  confirmed boolean NOT NULL DEFAULT false
);
INSERT INTO bookings (hotel, nights, confirmed) SELECT n % 400, 2, true FROM generate_series(1, 500) n;
CREATE INDEX ON bookings (created_at) WHERE NOT confirmed;
CREATE TABLE allotments AS SELECT n / 50 AS hotel, n % 7 AS free FROM generate_series(1, 20100) n;
CREATE INDEX allotments_hotel_idx ON allotments (hotel);
-- The wait stands for reading a table far larger than this one.
CREATE FUNCTION free_rooms(wanted int) RETURNS bigint LANGUAGE sql AS $$
  SELECT pg_sleep(1.6 + random()) WHERE to_regclass('allotments_hotel_idx') IS NULL;
  SELECT sum(free) FROM allotments WHERE hotel = wanted;
$$;
ANALYZE;
