BEGIN TRANSACTION;
CREATE TABLE deliveries (
    guid TEXT PRIMARY KEY, event TEXT NOT NULL, cue TEXT NOT NULL, received REAL NOT NULL
);
INSERT INTO "deliveries" VALUES('comment','issue_comment','{"slug": "acme/kernels", "comments": [1]}',1.79860470175000405315e+09);
INSERT INTO "deliveries" VALUES('review','pull_request_review','{"slug": "acme/kernels", "comments": [1], "heads": [1], "verdicts": [1]}',1.79860470180749750139e+09);
INSERT INTO "deliveries" VALUES('push','push','{"slug": "acme/kernels", "branch": "main", "old_tip": "7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4"}',1.79860470181101608278e+09);
INSERT INTO "deliveries" VALUES('run','workflow_run','{"slug": "acme/kernels", "commit": "7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4", "has_run_ended": true}',1.79860470181413292884e+09);
INSERT INTO "deliveries" VALUES('timer','schedule','{"slug": "acme/kernels", "is_catch_up": true}',1.79860470181736850732e+09);
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    queue TEXT NOT NULL,
    slug TEXT NOT NULL COLLATE NOCASE,
    cue TEXT NOT NULL,
    origin TEXT NOT NULL,
    created REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'new',
    due REAL NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    error TEXT
);
INSERT INTO "jobs" VALUES(1,'react','acme/kernels','{"slug": "acme/kernels", "comments": [1]}','comment',1.79860470175053620343e+09,'running',0.0,0,NULL);
INSERT INTO "jobs" VALUES(2,'work','acme/kernels','{"slug": "acme/kernels", "comments": [1]}','comment',1.79860470175053620343e+09,'running',0.0,0,NULL);
INSERT INTO "jobs" VALUES(3,'react','acme/kernels','{"slug": "acme/kernels", "comments": [1], "heads": [1], "verdicts": [1]}','review',1.79860470180780434605e+09,'new',0.0,0,NULL);
INSERT INTO "jobs" VALUES(4,'work','acme/kernels','{"slug": "acme/kernels", "comments": [1], "heads": [1], "verdicts": [1]}','review',1.79860470180780434605e+09,'new',0.0,0,NULL);
INSERT INTO "jobs" VALUES(5,'work','acme/kernels','{"slug": "acme/kernels", "branch": "main", "old_tip": "7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4"}','push',1.79860470181131172186e+09,'aside',0.0,6,'GitHub answered HTTP 502.');
INSERT INTO "jobs" VALUES(6,'work','acme/kernels','{"slug": "acme/kernels", "commit": "7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4", "has_run_ended": true}','run',1.79860470181442117692e+09,'new',0.0,0,NULL);
INSERT INTO "jobs" VALUES(7,'work','acme/kernels','{"slug": "acme/kernels", "is_catch_up": true}','timer',1.79860470181757497792e+09,'new',0.0,0,NULL);
CREATE TABLE repositories (slug TEXT PRIMARY KEY COLLATE NOCASE, heard REAL NOT NULL);
INSERT INTO "repositories" VALUES('acme/kernels',1.79860470181736850732e+09);
CREATE INDEX jobs_by_cue ON jobs (queue, cue);
CREATE INDEX jobs_in_order ON jobs (queue, id);
CREATE UNIQUE INDEX equal_cues_wait_as_one ON jobs (queue, cue) WHERE state = 'new';
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',7);
COMMIT;
PRAGMA user_version = 1;
