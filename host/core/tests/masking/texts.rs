//! Credentials inside text. Every value is made up.

use orchestrate_core::{MASK, Secrets, credentials_in, is_credential_name};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::assert_masked;

fn masked(text: &str) -> String {
    let mut masked = text.to_owned();
    credentials_in(text).into_iter().rev().for_each(|span| masked.replace_range(span, MASK));
    masked
}

const FILES: &[&str] = &[
    "spring.datasource.password=«two words»\nlogging.level=info\n",
    "a=1\r\ndb.password = «x;y»\r\nb=2\r\n",
    "db.password:«plain»\n# old.password=«former»\n",
    "[client]\nuser = app\npassword = «pässwörd» # rotated\n",
    "[default]\naws_secret_access_key = «abc/def+ghi»\nregion = eu-west-1\n",
    "export API_TOKEN='«it''s»'\nSECRET_KEY_BASE=«abc»\nPASSWORD_DB=«word»\nAPP_KEY=«base64:abc=»\nPIN=«1234»\n",
    "JWT_SECRET=«lower-case-phrase»\nSECRET_KEY=«django-insecure-a»\nAPI_TOKEN=«/Zs/first-20»\nSTRIPE_KEY=«Xk29fLq0»\n",
    "db:\n  password: «12345»\n  port: 5432\n  client_secret: \"«a \\\" b»\"\n",
    "users:\n- password: «correct horse»\n  name: a\n- {name: b, password: «pw», role: c}\n",
    "password: &anchor «abc»\n",
    "password: |\n  «one»\n  «two»\nlevel: info\n",
    "password:\n  «below»\napi_keys:\n- «first»\n- '«second»'\ntoken:\n  value: «inner»\n",
    "env:\n- name: DB_PASSWORD\n  value: «abc»\n- name: LEVEL\n  value: debug\n",
    "args:\n- --token\n- «abc»\n- --verbose\n",
    "password: ${DB_PASSWORD:«fallback»}\nother: ${API_TOKEN:-«second»}\n",
    r#"{"user":"app","password":"«a\"b»","pin":«1234»,"apiKeys":["«a»", "«b»"],"level":"info"}"#,
    "{\n  \"Password\": «1234»,\n  \"level\": \"info\"\n}",
    r#"{"file":"{\"password\":\"«abc»\",\"a\":1}","ini":"a=1\npassword=«def»\nb=2"}"#,
    r#"[{"name":"DB_PASSWORD","value":"«abc»"},{"name":"A","value":"b"}]"#,
    r#"{"auths":{"registry.example":{"auth":"«YXBwOnMzY3JldDEy»"}}}"#,
    "[db]\npassword = '''«abc»'''\npool = { token = \"«def»\", size = 3 }\n",
    "<db><user>app</user><password>«abc»</password><x:apiKey a=\"b\"><![CDATA[«d<e»]]></x:apiKey></db>",
    r#"<Resource user="app" password="«a b»"/><property name="db.password" value="«abc»"/><entry key="token">«d»</entry>"#,
    "<property>\n  <name>fs.s3a.secret.key</name>\n  <value>«abc»</value>\n</property>",
    "define('DB_PASSWORD', '«abc»');\n$config = ['password' => '«def»'];\n$cfg['password'] = '«ghi»';",
    "port 6379\nrequirepass «word»\nmasterauth \"«a b»\"\n",
    "user app on >«word» ~*\nstats auth «admin:word»\nENV DB_PASSWORD «word»\nPassword «word»\n",
    "machine a login b password «word»\nSMTPPASS=«word»\nNEO4J_AUTH=«neo4j/word»\npassword_admin: «word»\n",
    "- value: «abc»\n  name: DB_PASSWORD\n- value: debug\n  name: LEVEL\n- name: TOKEN\n  valueFrom: {}\n",
    "- op: add\n  path: /spec/password\n  value: «abc»\n",
    "passwords:\n  ann: «abc»\npassword: «one»\n  «two»\nlevel: info\n",
    "machine example.test login app password «Zx-12abc»",
    "CREATE USER app WITH PASSWORD '«word»';\nCREATE USER b IDENTIFIED WITH caching_sha2_password BY '«other»';",
    "db.example:5432:shop:app:«word»\n",
    "//registry.example/:_authToken=«abc»\n",
    "variable \"db_password\" {\n  default = \"«abc»\"\n}\n",
    "kind: Secret\nmetadata:\n  name: a\nstringData:\n  conn: «abc»\n  file: |\n    «def»\ntype: Opaque\n---\nkind: ConfigMap\ndata:\n  a: b\n",
    r#"{"data":{"a":"«YQ==»","b":"«Yg==»"},"kind":"Secret","metadata":{"name":"a"}}"#,
];

const STRINGS: &[&str] = &[
    "reads=\"secret:coj8mulh8b41e8nv6p90\" client_secret:«coj8mulh8b41e8nv6p90»",
    "https://«Lk7qZp2vXw9b»@o1.ingest.example/12",
    "https://shop.webhook.office.com/«webhookb2/a@b/IncomingWebhook/c»",
    r#"{"credentials":[{"type":"password","value":"«word»"}],"enabled":true}"#,
    "org.apache.kafka.OAuth2LoginModule required user_alice=\"«Lk7qZp2vXw9b»\" class=Pbkdf2Encoder;",
    "basic.auth.user.info=bob:«Lk7qZp2vXw9b»\nbuild=Zx81Qw7pLm\n",
    "sentinel auth-pass mymaster «Lk7qZp2vXw9b»\nrocommunity «Lk7qZp2vXw9b»\n",
    "CREATE USER app IDENTIFIED BY «Lk7qZp2vXw9b»;\ndb.auth(\"admin\", \"«Lk7qZp2vXw9b»\")",
    "mc alias set s3 http://minio:9000 admin «Lk7qZp2vXw9b» && rabbitmqctl add_user app «Lk7qZp2vXw9b»",
    "echo \"root:«Lk7qZp2vXw9b»\" | chpasswd\nsqlplus app/«Lk7qZp2vXw9b»@db:1521/x\nvault login «Lk7qZp2vXw9b»",
    "kubectl logs --user admin auth-7d9f8c6b5-x2k9p; docker pull r.example/auth:3f9a1c2d4e",
    "postgres://app:«a»@db/app",
    "redis://:«p@ss/w#rd?»@cache:6379/0",
    "postgres://app:«two words»@db/app",
    "mongodb://me@corp:«it's»@a.example:1,b.example:2/db?appName=x@y",
    "a=amqp://u:«one»@h,amqp://u:«two»@i b=https://u:«three»@git.example/r.git@v1",
    "https://«9f86d081884c7d659a2f»@errors.example/1",
    "jdbc:postgresql://db/app?user=app&password=«a&b»&ssl=true",
    "https://api.example/v1?access_token=«abc»&page=2&sig=«Xk29%2BfLq0»",
    "jdbc:sqlserver://db;user=app;password={«a;b»};encrypt=true",
    "jdbc:oracle:thin:app/«word»@//db:1521/x",
    "Server=db;User Id=app;Password=«a b»;Initial Catalog=shop",
    "Pwd=«abc»;Server=db",
    "AccountName=a;AccountKey=«YWJj+/==»;EndpointSuffix=core.example",
    "host=db password=«abc» dbname=shop",
    "host=db password='«a b»' dbname=shop",
    "cache:6379,password=«abc»,ssl=true",
    "app:«word»@proxy.example",
    "app:«p@ss»@tcp(db:3306)/app",
    "org.apache.kafka.PlainLoginModule required username=\"a\" password=\"«abc»\";",
    "https://hooks.slack.com/services/«T0/B0/abc»",
];

const COMMANDS: &[&str] = &[
    "--db-password=«a b»",
    "run --token «abc» --level debug --api-key=«def» -v",
    "-Xmx1g -Djavax.net.ssl.trustStorePassword=«changeit» -Dlevel=info",
    "run \\\n  --password \\\n  '«a b»' \\\n  --level debug",
    r#"["run", "--password", "«abc»", "--level", "debug"]"#,
    "PGPASSWORD=«abc» psql -h db -p 5432",
    "mysql -u root -p«word» shop && mkdir -p data",
    "sh -c \"mysqladmin ping -p'«a b»'\"",
    "redis-cli -h cache -a «word» ping",
    "curl -u app:«word» -H 'Authorization: Bearer «abc»' -H \"X-Api-Key: «word»\" https://a.example",
    "curl -H 'Cookie: «a=b; c=d»' https://a.example",
    "proxy_set_header Authorization \"Basic «YTpi»\";",
    "OTEL_HEADERS=x-tenant=a,api-key=«abc»",
];

const SHAPES: &[&str] = &[
    "a: b\nc: «-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----»\nd: e",
    concat!("use «ghp", "_0123456789abcdefghijABCDEFGHIJ012345» or «xox", "b-1234-5678-abcdefghijABCDEFGHIJ»."),
    concat!("«AKI", "A0123456789ABCDEF» «eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2lnbmF0dXJl»"),
    "admin:«$2y$10$abcdefghijklmnopqrstuv»",
    "x: «LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCg==»",
];

const HARMLESS: &[&str] = &[
    "secretName: web-tls\npasswordKey: admin-password\ntokenFile: token\nexistingSecret: db\nsecretKey: password\n",
    "automountServiceAccountToken: false\ntoken-ttl: 3600\nmax_tokens: 4096\npassword_encryption = scram-sha-256\n",
    "password: $(DB_PASSWORD)\ntoken: ${TOKEN}\nsecret: '{{ .Values.secret }}'\npass=$DB_PASS\napi_key: \"\"\n",
    "bearer_token: /var/run/secrets/token\ntoken_url: https://a.example/token\ntls_secret: web\nkey: node-role\n",
    "run --password-stdin --token-file f --no-password x --password \"$PASSWORD\" --token $(cat /t) --token --verbose",
    "proxy_pass http://backend;\nfastcgi_pass php:9000;\n# Set the password here\nPassword required\n",
    "http://db:8080/a@b https://a.example/?to=b@c.example docker://app:1@sha256:abc ssh://git@a.example/r",
    "postgres://app:$(PASSWORD)@db/app amqp://${USER}:${PASSWORD}@mq",
    "serviceAccount:a@p.iam.example registry.example/vault-token:1.2 app:1@sha256:0123 ubuntu@22.04/stable",
    "prod:ann@external/shop.db user:ann@a.example up{key=~\"Alpha1|Beta2\"}",
    "mkdir -p /data && psql -p 5432 && docker run -p 80:80 --user 1000:1000 app",
    "auth:\n  enabled: true\nauthorization:\n  mode: Webhook\ncredentials: {}\nsecret:\n  name: a\n",
    "applyset-hf_9TUPpj0Pn6-ZpNmTaInI4A2wiAUoRR8FR3xnv6N0-v1 applyset-9TUPpj0Pn6_sk-ZpNmTaInI4A2wiAUoRR8FR3xnv6N0-v1",
    "-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----\n task-runner-0123456789abcdef",
];

#[test]
fn in_configuration_files() {
    assert_masked(FILES, masked);
}

#[test]
fn in_connection_strings() {
    assert_masked(STRINGS, masked);
}

#[test]
fn in_commands_and_headers() {
    assert_masked(COMMANDS, masked);
}

#[test]
fn by_their_own_shape() {
    assert_masked(SHAPES, masked);
}

#[test]
fn references_switches_and_variables_are_none() {
    assert_masked(HARMLESS, masked);
}

#[test]
fn a_message_loses_its_credentials_and_keeps_its_remarks() {
    let messages = [
        "cannot read the token: No such file\npassword: must not be empty",
        "Secret/shop/api-token: 403 Forbidden; secret \"db-1\" not found; give --token or -p DB_PASSWORD=VALUE",
        "exceeded quota: room, requested: secrets=1, used: count/secrets=10, limited: secrets=10",
        "expected list, got map[DB_PASSWORD:«Zm4p9x» X:z]",
        r#"invalid: {"DB_PASSWORD":"«x»"} and EnvVar{Name:"API_TOKEN", Value:"«y»"}"#,
        "dial postgres://app:«word»@db: refused, with password=«other» and Authorization: Bearer «abc1»",
    ];
    assert_masked(&messages, |text| Secrets::default().mask(text).into());
}

#[test]
fn a_name_is_a_credentials_unless_it_says_something_about_one() {
    for name in ["PGPASSWORD", "api-key", "clientSecret", "dbPass", "AWS_SECRET_ACCESS_KEY", "pw2", "ssl_key"] {
        assert!(is_credential_name(name), "{name}");
    }
    for name in ["password-file", "tokenUrl", "secretName", "key", "topologyKey", "bypass", "é", ""] {
        assert!(!is_credential_name(name), "{name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn scraps_of_text_give_spans_that_lie_in_it_and_in_order(
        scraps in prop::collection::vec((any::<prop::sample::Index>(), 0..80_usize, 1..40_usize, "[é\"'\\\\\n :=@{-]?"), 1..60),
    ) {
        let samples = [FILES, STRINGS, COMMANDS, SHAPES, HARMLESS].concat();
        let scrap = |(sample, start, length, sign): &(prop::sample::Index, usize, usize, String)| {
            sample.get(&samples).chars().skip(*start).take(*length).chain(sign.chars()).collect::<String>()
        };
        for text in scraps.iter().map(scrap).chain([scraps.iter().map(scrap).collect()]) {
            let spans = credentials_in(&text);
            prop_assert!(spans.iter().all(|span| text.get(span.clone()).is_some()));
            prop_assert!(spans.is_sorted_by(|first, second| first.end < second.start));
            prop_assert_eq!(Secrets::default().mask(&text).is_empty(), text.is_empty());
        }
    }
}
