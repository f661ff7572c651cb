PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = 1331786348;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE annotations (
        seq INTEGER NOT NULL,
        receiver TEXT NOT NULL,
        body TEXT NOT NULL,
        UNIQUE (seq, receiver)
    );
CREATE TABLE backlog (
        receiver TEXT NOT NULL,
        seq INTEGER NOT NULL,
        PRIMARY KEY (receiver, seq)
    ) WITHOUT ROWID;
INSERT INTO "backlog" VALUES('out',4);
INSERT INTO "backlog" VALUES('out',5);
INSERT INTO "backlog" VALUES('out',6);
INSERT INTO "backlog" VALUES('out',7);
INSERT INTO "backlog" VALUES('out',8);
INSERT INTO "backlog" VALUES('out',9);
INSERT INTO "backlog" VALUES('out',10);
INSERT INTO "backlog" VALUES('out',11);
INSERT INTO "backlog" VALUES('out',12);
INSERT INTO "backlog" VALUES('out',13);
INSERT INTO "backlog" VALUES('out',14);
INSERT INTO "backlog" VALUES('out',16);
CREATE TABLE dead_letters (
        seq INTEGER NOT NULL,
        receiver TEXT NOT NULL,
        time INTEGER NOT NULL,
        error TEXT NOT NULL,
        change BLOB,
        UNIQUE (seq, receiver)
    );
INSERT INTO "dead_letters" VALUES(16,'',1772367400000000,'A change to the Event could not be read: DecodeError: Input data was truncated',X'080112017B');
INSERT INTO "dead_letters" VALUES(3,'out',1772367400000000,'it answered 400',NULL);
CREATE TABLE extras (seq INTEGER PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "extras" VALUES(14,'{"first":true,"version":"104","created":"2026-03-01T12:00:01Z"}');
INSERT INTO "extras" VALUES(15,'{"version":"105","created":"2026-03-01T12:00:01Z"}');
CREATE TABLE feeds (kind TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "feeds" VALUES('Deployment.apps','{"cursor":"v1:107","version":"107","lists":1,"completeAt":"2026-03-01T12:16:40Z","key":"59508f029717dfc2"}');
INSERT INTO "feeds" VALUES('Event','{"cursor":"v1:105","version":"105","completeAt":"2026-03-01T12:16:40Z"}');
INSERT INTO "feeds" VALUES('Node','{"cursor":"v1:109","version":"109","lists":1,"completeAt":"2026-03-01T12:16:40Z","key":"59508f029717dfc2"}');
INSERT INTO "feeds" VALUES('Pod','{"cursor":"v1:103","version":"103","lists":2,"completeAt":"2026-03-01T12:16:40Z"}');
CREATE TABLE kinds (group_kind TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "kinds" VALUES('Deployment.apps');
INSERT INTO "kinds" VALUES('Node');
CREATE TABLE owners (
        uid TEXT NOT NULL,
        kind TEXT NOT NULL,
        namespace TEXT NOT NULL,
        name TEXT NOT NULL,
        owner_kind TEXT NOT NULL,
        owner TEXT NOT NULL,
        owner_uid TEXT NOT NULL,
        began INTEGER NOT NULL,
        ended INTEGER,
        node TEXT NOT NULL,
        arrived INTEGER,
        departed INTEGER,
        UNIQUE (uid, owner_kind, owner)
    );
INSERT INTO "owners" VALUES('uid-web','Pod','shop','web','ReplicaSet','web-1','',1772366400000000,NULL,'node-1',1772366400000000,NULL);
CREATE TABLE receivers (
        receiver TEXT PRIMARY KEY,
        position TEXT NOT NULL DEFAULT '',
        delivered INTEGER NOT NULL DEFAULT 0,
        pruned INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID;
INSERT INTO "receivers" VALUES('out','7:512',1,0);
CREATE TABLE records (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id BLOB NOT NULL UNIQUE,
        time INTEGER NOT NULL,
        observed INTEGER NOT NULL,
        source TEXT NOT NULL,
        namespace TEXT NOT NULL,
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        uid TEXT NOT NULL,
        owner_kind TEXT NOT NULL,
        owner TEXT NOT NULL,
        node TEXT NOT NULL,
        reason TEXT NOT NULL,
        type TEXT NOT NULL,
        body TEXT NOT NULL
    , group_kind TEXT NOT NULL DEFAULT '');
INSERT INTO "records" VALUES(1,X'E7EA8438762059B0C0A301AE0FC84B52',1772366400000000,1772367400000000,'pod','shop','Pod','gone','uid-gone','','','','created','Normal','{"schema":1,"id":"e7ea8438762059b0c0a301ae0fc84b52","seq":1,"cluster":"test","env":"staging","source":"pod","reason":"created","type":"Normal","time":"2026-03-01T12:00:00Z","observedTime":"2026-03-01T12:16:40Z","message":"Pod was created","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"gone","uid":"uid-gone"},"podStatus":"Running","details":{"images":"app:1"},"backfilled":true}','');
INSERT INTO "records" VALUES(2,X'ED89A93C1DBD9C293A4423B5572DA52D',1772366400000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','created','Normal','{"schema":1,"id":"ed89a93c1dbd9c293a4423b5572da52d","seq":2,"cluster":"test","env":"staging","source":"pod","reason":"created","type":"Normal","time":"2026-03-01T12:00:00Z","observedTime":"2026-03-01T12:16:40Z","message":"Pod was created","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","details":{"owner":"ReplicaSet/web-1"},"backfilled":true}','');
INSERT INTO "records" VALUES(3,X'59526BDEE7E3438C96E12B0D43569981',1772366400000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','scheduled','Normal','{"schema":1,"id":"59526bdee7e3438c96e12b0d43569981","seq":3,"cluster":"test","env":"staging","source":"pod","reason":"scheduled","type":"Normal","time":"2026-03-01T12:00:00Z","observedTime":"2026-03-01T12:16:40Z","message":"Pod was scheduled to node-1","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","details":{"node":"node-1","waitSeconds":0},"backfilled":true}','');
INSERT INTO "records" VALUES(4,X'B1EEA540662780BA6C1F2C2BB629A0CD',1772366413000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','disrupted','Warning','{"schema":1,"id":"b1eea540662780ba6c1f2c2bb629a0cd","seq":4,"cluster":"test","env":"staging","source":"pod","reason":"disrupted","type":"Warning","time":"2026-03-01T12:00:13Z","observedTime":"2026-03-01T12:16:40Z","message":"Pod is being disrupted: EvictionByEvictionAPI","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","details":{"reason":"EvictionByEvictionAPI"},"backfilled":true}','');
INSERT INTO "records" VALUES(5,X'BCB781F672A111FC0700504A03233F46',1772366413000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','evicted','Warning','{"schema":1,"id":"bcb781f672a111fc0700504a03233f46","seq":5,"cluster":"test","env":"staging","source":"pod","reason":"evicted","type":"Warning","time":"2026-03-01T12:00:13Z","observedTime":"2026-03-01T12:16:40Z","message":"Pod was evicted by the API","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","details":{"by":"API"},"backfilled":true}','');
INSERT INTO "records" VALUES(6,X'FABF55C535AD326E2CD8DAEFC27306A6',1772366409000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','container_terminated','Warning','{"schema":1,"id":"fabf55c535ad326e2cd8daefc27306a6","seq":6,"cluster":"test","env":"staging","source":"pod","reason":"container_terminated","type":"Warning","time":"2026-03-01T12:00:09Z","observedTime":"2026-03-01T12:16:40Z","message":"Container app exited with code 1 (Error)","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","container":"app","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","details":{"exitCode":1,"reason":"Error","duringDeletion":false,"containerID":"a","runSeconds":7},"backfilled":true}','');
INSERT INTO "records" VALUES(7,X'31E2189CDEA337C8135C9A9EB27ABABF',1772366410000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','container_restarted','Warning','{"schema":1,"id":"31e2189cdea337c8135c9a9eb27ababf","seq":7,"cluster":"test","env":"staging","source":"pod","reason":"container_restarted","type":"Warning","time":"2026-03-01T12:00:10Z","observedTime":"2026-03-01T12:16:40Z","message":"Container app restarted, 1 in all","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","container":"app","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","details":{"oldCount":0,"newCount":1,"missed":0},"backfilled":true}','');
INSERT INTO "records" VALUES(8,X'4A93B54FFF53F76FA256B3A67C5A0A1B',1772366410000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','container_started','Normal','{"schema":1,"id":"4a93b54fff53f76fa256b3a67c5a0a1b","seq":8,"cluster":"test","env":"staging","source":"pod","reason":"container_started","type":"Normal","time":"2026-03-01T12:00:10Z","observedTime":"2026-03-01T12:16:40Z","message":"Container app started","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","container":"app","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","details":{"containerID":"b"},"backfilled":true}','');
INSERT INTO "records" VALUES(9,X'72BE715620B7AE1F64BF671C146C2A6A',1772367400000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','container_waiting','Warning','{"schema":1,"id":"72be715620b7ae1f64bf671c146c2a6a","seq":9,"cluster":"test","env":"staging","source":"pod","reason":"container_waiting","type":"Warning","time":"2026-03-01T12:16:40Z","observedTime":"2026-03-01T12:16:40Z","message":"Container helper is waiting: CrashLoopBackOff","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","container":"helper","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","details":{"reason":"CrashLoopBackOff","restartCount":0},"backfilled":true}','');
INSERT INTO "records" VALUES(10,X'E351D266B766CCFF26EC90C5EF4EF7DD',1772366412000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','resize_pending','Normal','{"schema":1,"id":"e351d266b766ccff26ec90c5ef4ef7dd","seq":10,"cluster":"test","env":"staging","source":"pod","reason":"resize_pending","type":"Normal","time":"2026-03-01T12:00:12Z","observedTime":"2026-03-01T12:16:40Z","message":"Pod cannot be resized now: Deferred","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","details":{"reason":"Deferred"},"backfilled":true}','');
INSERT INTO "records" VALUES(11,X'266F22A29BFF8EDC06DE978833921B72',1772366411000000,1772367400000000,'pod','shop','Pod','web','uid-web','ReplicaSet','web-1','node-1','ready','Normal','{"schema":1,"id":"266f22a29bff8edc06de978833921b72","seq":11,"cluster":"test","env":"staging","source":"pod","reason":"ready","type":"Normal","time":"2026-03-01T12:00:11Z","observedTime":"2026-03-01T12:16:40Z","message":"Pod is ready","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff","backfilled":true}','');
INSERT INTO "records" VALUES(12,X'F2B5B6E0BF761AB6EA7DE74804947DE1',1772367400000000,1772367400000000,'gap','','Pod','','','','','','changes_missed','Warning','{"schema":1,"id":"f2b5b6e0bf761ab6ea7de74804947de1","seq":12,"cluster":"test","env":"staging","source":"gap","reason":"changes_missed","type":"Warning","time":"2026-03-01T12:16:40Z","observedTime":"2026-03-01T12:16:40Z","message":"Changes to Pods from 2026-03-01T12:16:40Z to 2026-03-01T12:16:40Z were not observed: 410 Expired","object":{"apiVersion":"v1","kind":"Pod"},"details":{"since":"2026-03-01T12:16:40Z","until":"2026-03-01T12:16:40Z","cause":"410 Expired"},"backfilled":false}','');
INSERT INTO "records" VALUES(13,X'3B0FDE5D171E50DA5FD3D6D323C12E9A',1772367400000000,1772367400000000,'pod','shop','Pod','gone','uid-gone','','','','deleted','Normal','{"schema":1,"id":"3b0fde5d171e50da5fd3d6d323c12e9a","seq":13,"cluster":"test","env":"staging","source":"pod","reason":"deleted","type":"Normal","time":"2026-03-01T12:16:40Z","observedTime":"2026-03-01T12:16:40Z","message":"Pod was deleted unobserved","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"gone","uid":"uid-gone"},"podStatus":"Running","details":{"phase":"Running","lastStatus":"Running","finalStateUnknown":true},"backfilled":true}','');
INSERT INTO "records" VALUES(14,X'14B48C6B6A4DC87CE911B1A93E3CEB1B',1772366410000000,1772367400000000,'event','shop','Pod','web','uid-web','','','node-1','BackOff','Warning','{"schema":1,"id":"14b48c6b6a4dc87ce911b1a93e3ceb1b","seq":14,"cluster":"test","env":"staging","source":"event","reason":"BackOff","type":"Warning","time":"2026-03-01T12:00:10Z","observedTime":"2026-03-01T12:16:40Z","message":"Back-off restarting","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","backfilled":false,"event":{"namespace":"shop","name":"web.1","uid":"uid-web.1","component":"kubelet","host":"node-1","firstSeen":"2026-03-01T12:00:10Z","count":1,"delta":1}}','');
INSERT INTO "records" VALUES(15,X'B728446805A86A7EE669680F5D17F705',1772366410000000,1772367400000000,'event','shop','Pod','web','uid-web','','','node-1','BackOff','Warning','{"schema":1,"id":"b728446805a86a7ee669680f5d17f705","seq":15,"cluster":"test","env":"staging","source":"event","reason":"BackOff","type":"Warning","time":"2026-03-01T12:00:10Z","observedTime":"2026-03-01T12:16:40Z","message":"Back-off restarting","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid-web"},"node":"node-1","backfilled":false,"event":{"namespace":"shop","name":"web.1","uid":"uid-web.1","component":"kubelet","host":"node-1","firstSeen":"2026-03-01T12:00:10Z","count":2,"delta":1}}','');
INSERT INTO "records" VALUES(16,X'07F6B1D65F0DD9055D5D91B39D471E01',1772367400000000,1772367400000000,'gap','','Event','','','','','','change_unreadable','Warning','{"schema":1,"id":"07f6b1d65f0dd9055d5d91b39d471e01","seq":16,"cluster":"test","env":"staging","source":"gap","reason":"change_unreadable","type":"Warning","time":"2026-03-01T12:16:40Z","observedTime":"2026-03-01T12:16:40Z","message":"A change to the Event could not be read: DecodeError: Input data was truncated","object":{"apiVersion":"v1","kind":"Event"},"backfilled":false}','');
INSERT INTO "records" VALUES(17,X'8C07F133A1C7BF0E54BFD47C800CC12E',1772366400000000,1772367400000000,'change','','Node','node-1','uid-node-1','','','node-1','created','Normal','{"schema":1,"id":"8c07f133a1c7bf0e54bfd47c800cc12e","seq":17,"cluster":"test","env":"staging","source":"change","reason":"created","type":"Normal","time":"2026-03-01T12:00:00Z","observedTime":"2026-03-01T12:16:40Z","message":"Node was created","object":{"apiVersion":"v1","kind":"Node","name":"node-1","uid":"uid-node-1"},"node":"node-1","backfilled":true,"changes":[{"path":"spec.unschedulable","action":"added","after":"true"}]}','Node');
INSERT INTO "records" VALUES(18,X'B8D80FB8EB4E02D6846C8136516918E4',1772366403000000,1772367400000000,'change','','Node','node-1','uid-node-1','','','node-1','node_condition','Warning','{"schema":1,"id":"b8d80fb8eb4e02d6846c8136516918e4","seq":18,"cluster":"test","env":"staging","source":"change","reason":"node_condition","type":"Warning","time":"2026-03-01T12:00:03Z","observedTime":"2026-03-01T12:16:40Z","message":"Node''s condition Ready is False","object":{"apiVersion":"v1","kind":"Node","name":"node-1","uid":"uid-node-1"},"node":"node-1","details":{"condition":"Ready","conditionStatus":"False"},"backfilled":true}','Node');
CREATE TABLE summaries (
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        path TEXT NOT NULL,
        gone INTEGER,
        body TEXT NOT NULL,
        UNIQUE (kind, key)
    );
INSERT INTO "summaries" VALUES('Pod','uid-gone','shop/gone',1772367400000000,'{"namespace":"shop","name":"gone","uid":"uid-gone","version":"100","subject":{"uid":"uid-gone","podStatus":"Running"},"phase":"Running","containers":{"app":{"wanted":{}}}}');
INSERT INTO "summaries" VALUES('Pod','uid-web','shop/web',NULL,'{"namespace":"shop","name":"web","uid":"uid-web","version":"102","subject":{"uid":"uid-web","node":"node-1","owner":{"kind":"ReplicaSet","name":"web-1"},"labels":{"app":"web"},"podStatus":"CrashLoopBackOff"},"phase":"Running","scheduled":true,"ready":"True","readyChanged":"2026-03-01T12:00:11Z","resizePending":"Deferred/0","disrupted":true,"evicted":true,"containers":{"app":{"runs":["a","b"],"started":"b","ended":["a"],"restarts":1,"wanted":{"requests.cpu":"1"},"actual":{"requests.cpu":"1"}},"helper":{"backedOffAt":0,"wanted":{}}}}');
INSERT INTO "summaries" VALUES('Event','shop/web.1','shop/web.1',NULL,'{"uid":"uid-web.1","version":"105","firstSeen":"2026-03-01T12:00:10Z","count":2,"content":"9ca54a92ff8cbe1da1836f5e5ba34059"}');
INSERT INTO "summaries" VALUES('Deployment.apps','uid-web','shop/web',NULL,'{"about":{"apiVersion":"apps/v1","kind":"Deployment","namespace":"shop","name":"web","uid":"uid-web"},"version":"106","subject":{"uid":"uid-web"},"fields":{"spec.selector":["","6114f76cbab55645"],"spec.template.metadata.labels[app]":["web",""],"spec.template.spec.containers[app].name":["","3c01db2cbdbbc63c"],"spec.template.spec.containers[app].image":["app:1",""],"spec.template.spec.containers[app].env[MODE]":["","ae2912c0c21bf74c"],"spec.replicas":["2",""]},"key":"59508f029717dfc2","spec":"e9b4f56abf0ecb73","rest":"768d374be40c744b","managers":{"helm/Update/":"2026-03-01T12:00:01Z"},"rolling":true}');
INSERT INTO "summaries" VALUES('Node','uid-node-1','/node-1',NULL,'{"about":{"apiVersion":"v1","kind":"Node","name":"node-1","uid":"uid-node-1"},"version":"108","subject":{"uid":"uid-node-1","node":"node-1"},"fields":{"spec.unschedulable":["true",""]},"key":"59508f029717dfc2","spec":"4f445e64bed1aa37","rest":"486facc2043c288e","conditions":{"Ready":["False","2026-03-01T12:00:03Z"]}}');
CREATE TABLE windows (
        receiver TEXT NOT NULL,
        key TEXT NOT NULL,
        until INTEGER NOT NULL,
        seq INTEGER,
        PRIMARY KEY (receiver, key)
    ) WITHOUT ROWID;
INSERT INTO "windows" VALUES('out','shop/web.1',1772371000000000,15);
INSERT INTO "windows" VALUES('out','uid-gone//deleted/Normal',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web//created/Normal',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web//disrupted/Warning',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web//evicted/Warning',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web//ready/Normal',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web//resize_pending/Normal',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web//scheduled/Normal',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web/app/container_restarted/Warning',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web/app/container_started/Normal',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web/app/container_terminated/Warning',1772371000000000,NULL);
INSERT INTO "windows" VALUES('out','uid-web/helper/container_waiting/Warning',1772371000000000,NULL);
CREATE INDEX by_uid ON records (uid);
CREATE INDEX by_name ON records (name);
CREATE INDEX by_owner ON records (owner);
CREATE INDEX by_node ON records (node);
CREATE INDEX by_reason ON records (reason);
CREATE INDEX by_namespace ON records (namespace);
CREATE INDEX by_time ON records (time);
CREATE INDEX gaps ON records (source) WHERE source = 'gap';
CREATE INDEX pods_by_path ON summaries (path) WHERE kind = 'Pod';
CREATE INDEX by_gone ON summaries (gone) WHERE gone IS NOT NULL;
CREATE INDEX by_object ON records (name, namespace, kind, time) WHERE kind != 'Pod' OR uid = '';
CREATE INDEX owners_by_owner ON owners (namespace, owner);
CREATE INDEX owners_by_end ON owners (ended) WHERE ended IS NOT NULL;
CREATE TRIGGER repeat_replaced AFTER UPDATE OF seq ON windows WHEN NEW.seq != OLD.seq BEGIN
        DELETE FROM annotations WHERE seq = OLD.seq AND receiver = OLD.receiver;
    END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('records',18);
COMMIT;
