//! Credentials in the fields of a body. Keys are in order, as in the masked text.

use orchestrate_core::{Body, MASK, Secrets};
use serde_json::json;

use super::assert_masked;

fn masked(json: &str) -> String {
    Body::new(serde_json::from_str(json).unwrap()).masked_json(&Secrets::default()).to_string()
}

#[test]
fn credentials_are_masked() {
    let bodies = [
        r#"{"env":[{"name":"DB_PASSWORD","value":"«a»"},{"name":"WEBHOOK_SECRET","value":"«two-words»"}]}"#,
        r#"{"httpHeaders":[{"name":"Authorization","value":"«Bearer a»"},{"name":"Cookie","value":"«a=b»"}]}"#,
        r#"{"data":{"OTEL_EXPORTER_OTLP_HEADERS":"x-team=«Lk7qZp2vXw9b»","SFTP_USERS":"bob:«Lk7qZp2vXw9b»:1001"}}"#,
        r#"{"credentials":[{"type":"password","value":"«word»"}]}"#,
        r#"{"args":["--token","«abc»","--level","debug","--password=«a b»"],"command":["run"]}"#,
        r#"{"args":["--auth","«LkkabZw7Xp3»","--user","ann"]}"#,
        r#"{"spec":{"secureJsonData":{"httpHeaderValue1":"«a»"},"slack_api_url":"https://chat.example/hooks/«Lk7qZp2vXw9b»"}}"#,
        r#"{"extraSecretEnv":{"FOO":"«a»"},"secret":{"data":{"foo":"«b»"}},"secretFiles":{"a.txt":"«c»"}}"#,
        r#"{"args":["-a","«word»","ping"],"command":["/bin/redis-cli"]}"#,
        r#"{"args":["«abc»"],"command":["run","--password"]}"#,
        r#"{"spec":{"password":{"value":"«a»"},"passwords":{"admin":"«b»"},"secret":"«Xk29fLq0»"}}"#,
        r#"{"patch":[{"op":"add","path":"/spec/password","value":"«a»"}],"secretKey":"«two-words»"}"#,
        r#"{"s3":{"accessKey":"«minio»","secretKey":"«minio123»"}}"#,
        r#"{"spec":{"manifests":[{"kind":"Secret","metadata":{"name":"a"},"stringData":{"conn":"«a»"}}]}}"#,
        r#"{"spec":{"values":{"auth":{"existingSecret":"db","rootPassword":"«a»","secret":"«two-words»"}}}}"#,
        r#"{"helm":{"parameters":[{"name":"auth.password","value":"«a»"}],"values":"a: b\npassword: «c»\n"}}"#,
        r#"{"binaryData":{"a.ini":"«YT0xCnBhc3N3b3JkPXgK»"},"data":{"labels":"token=«a»","tls.key":"«a»"}}"#,
        r#"{"data":{"credentials":"[default]\nregion = a\naws_secret_access_key = «b»\n"}}"#,
        r#"{"options":{"config-flags":"a=1,password=«b»","ssl_key":"«a»","uri":"mysql://a:«b»@c"}}"#,
        r#"{"metadata":{"annotations":{"argocd.argoproj.io/x":"https://a:«b»@c","example.com/api-token":"«a»"}}}"#,
    ];
    assert_masked(&bodies, masked);
    assert_eq!(masked(r#"{"password":1234,"port":80}"#), json!({"password": MASK, "port": 80}).to_string());
}

#[test]
fn references_to_them_are_not() {
    let bodies = [
        r#"{"env":[{"name":"TLS_SECRET","value":"web"},{"name":"GOOGLE_APPLICATION_CREDENTIALS","value":"/k/key.json"}]}"#,
        r#"{"env":[{"name":"DB_PASSWORD","valueFrom":{"secretKeyRef":{"key":"Pw2024xy","name":"db"}}}]}"#,
        r#"{"automountServiceAccountToken":false,"configSecret":"alerts-7hf8g2k9bt","secrets":["a-1"],"token-ttl":3600}"#,
        r#"{"data":[{"remoteRef":{"key":"prod/db"},"secretKey":"DB_PASSWORD"}],"password":{"key":"a","name":"b"}}"#,
        r#"{"annotations":{"argocd.argoproj.io/tracking-id":"db-password:/Secret:a/b"},"labels":{"token":"a"}}"#,
        r#"{"bindings":{"vault-token":"internal"},"credential":"my-cloud","options":{"token":"secret:cq8abc"}}"#,
    ];
    assert_masked(&bodies, masked);
}
