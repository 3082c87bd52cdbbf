CREATE DATABASE tunes;
USE tunes;
CREATE TABLE tracks (id INT PRIMARY KEY, album INT, seconds INT, KEY (album));
INSERT INTO tracks SELECT seq, seq % 300 + 1, IF(seq % 150, 120 + seq % 200, 0) FROM seq_1_to_4200;
CREATE TABLE plays (id INT AUTO_INCREMENT PRIMARY KEY, track INT, listener INT);
INSERT INTO plays (track, listener) SELECT seq % 4200 + 1, seq % 900 + 1 FROM seq_1_to_60000;
CREATE INDEX plays_by_track ON plays (track);
CREATE TABLE suscripciones (id INT PRIMARY KEY, plan VARCHAR(20), renovada DATETIME);
INSERT INTO suscripciones SELECT seq, ELT(seq % 3 + 1, 'individual', 'familiar', 'estudiante'), NOW() FROM seq_1_to_900;
CREATE USER catalog IDENTIFIED BY 'made-up-catalog', cobros IDENTIFIED BY 'made-up-cobros',
  royalties IDENTIFIED BY 'made-up-royalties';
GRANT SELECT, INSERT, UPDATE ON tunes.* TO catalog, cobros, royalties;
SET GLOBAL slow_query_log = ON;
