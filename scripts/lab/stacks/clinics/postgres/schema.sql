CREATE ROLE clinics LOGIN;
CREATE DATABASE clinics OWNER clinics;
\connect clinics clinics

CREATE TABLE patients AS SELECT id, '+1 555 01' || id % 100 AS phone, 1234 AS pin FROM generate_series(1, 2000) id;
ALTER TABLE patients ADD PRIMARY KEY (id);

CREATE SCHEMA store;
CREATE TABLE store.appointments (id serial PRIMARY KEY, patient_id int, clinic_id int, slot int, UNIQUE (clinic_id, slot));
INSERT INTO store.appointments (patient_id, clinic_id, slot) SELECT 1 + n % 2000, 1 + n % 40, n FROM generate_series(1, 12000) n;
CREATE INDEX appointments_patient_id_idx ON store.appointments (patient_id);
ANALYZE;

-- The lab's tables are small and in memory. These two waits stand for the disk reads of large ones, and burn no CPU.
CREATE FUNCTION read_page(id int) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS
  $$ BEGIN IF id % 100 = 0 THEN PERFORM pg_sleep(0.018); END IF; RETURN true; END $$;
CREATE VIEW appointments AS SELECT * FROM store.appointments WHERE read_page(id);
CREATE FUNCTION free_slots(clinic int, day date) RETURNS TABLE (slot int, room text) LANGUAGE sql AS $$
  SELECT pg_sleep(0.15 + random() * 0.12);
  SELECT (random() * 20000)::int, CASE WHEN clinic % 3 > 0 THEN 'room ' || n END FROM generate_series(1, 5) n WHERE clinic <= 40;
$$;
