-- Times are microseconds, except `written`, which is the log's and in milliseconds.
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -65536;

CREATE TABLE alerts (
    id TEXT UNIQUE, incident TEXT, closing INTEGER, start INTEGER, written INTEGER, value BLOB
);
CREATE INDEX of_incident ON alerts (incident);

-- `folded` is the node in lower case. `low` and `high` bound its addresses, if it has any.
CREATE TABLE incidents (
    id TEXT UNIQUE, site TEXT, node TEXT, role TEXT, kind TEXT, open INTEGER, score REAL,
    first INTEGER, last INTEGER, folded TEXT, low BLOB, high BLOB, summary TEXT,
    attack INTEGER, whole INTEGER
);
CREATE INDEX by_node ON incidents (folded, site);
-- The two orders of filters.py.
CREATE INDEX ranked ON incidents (attack IS NOT NULL, open DESC, round(score, 2) DESC, last DESC, id);
CREATE INDEX newest ON incidents (last DESC, id);
CREATE INDEX judged ON incidents (attack) WHERE attack IS NOT NULL;

CREATE TABLE verdicts (
    subject TEXT, node TEXT, site TEXT, start INTEGER, end INTEGER, time INTEGER, attack INTEGER, note TEXT
);
CREATE INDEX on_subject ON verdicts (subject);
CREATE INDEX on_node ON verdicts (node);

-- Each verdict with the incidents that it is about, and whether it is about all their windows.
-- CROSS JOIN keeps the few verdicts as the outer loop.
CREATE VIEW concerns AS
    SELECT i.id AS incident, 1 AS whole, v.rowid AS place, v.time, v.attack, v.note
    FROM verdicts v CROSS JOIN incidents i ON i.id = v.subject
    UNION ALL
    SELECT a.incident, a.closing, v.rowid, v.time, v.attack, v.note
    FROM verdicts v CROSS JOIN alerts a ON a.id = v.subject
    UNION ALL
    SELECT i.id, v.start <= i.first AND v.end >= i.last, v.rowid, v.time, v.attack, v.note
    FROM verdicts v CROSS JOIN incidents i ON i.folded = v.node AND i.site = v.site
    WHERE v.start < i.last AND v.end >= i.first;
