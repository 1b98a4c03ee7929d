# Every made-up credential has "zq" in it. $V is the version, and $LEVEL is harmless.
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {pin: zq$V, long: Zzqsecretlong$V-91, app.ini: "user=app\npassword=zqinfile$V\n"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c}
data:
  application.properties: |
    spring.datasource.password=zqproperties$V
    level=$LEVEL
  config.yaml: |
    db:
      password: zqyaml$V
  config.json: '{"password": "zqjson$V", "level": "$LEVEL"}'
  config.xml: <password>zqxml$V</password>
  DB_PASSWORD: zqkey$V
  copied: zqinfile$V
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: c
        image: web:1
        args: [--db-password=zqarg$V, --token, zqnext$V, --level=$LEVEL]
        env:
        - {name: DB_PASSWORD, value: zqenv$V}
        - {name: PIN_PASSWORD, value: $Vzq}
        - {name: JDBC, value: "jdbc:postgresql://db/app?user=app&password=zqjdbc$V"}
        - {name: ADO, value: "Server=db;User Id=app;Password=zqado$V;"}
        - {name: LIBPQ, value: "host=db password=zqlibpq$V"}
        - {name: URL, value: "postgres://app:zqurl$V@db/app"}
        - {name: SHORT_URL, value: "redis://:zq$V@cache"}
        - {name: SLASH_URL, value: "postgres://app:sl/zqash$V@db/app"}
        - {name: DSN, value: "app:zqdsn$V@tcp(db:3306)/app"}
        - {name: SECRET_KEY_BASE, value: zqbase$V}
        - {name: JWT_SECRET, value: zq-lower-case-phrase-$V}
        - {name: SECRET_KEY, value: zq-django-insecure-$V}
        - {name: JAVA_OPTS, value: -Dtrust.password=zqjava$V}
        - {name: PASSWORD_DB, value: zqprefix$V}
        - {name: APP_KEY, value: "base64:zqappkey$V"}
        - {name: API_TOKEN, value: /Xzqslash/first$V}
        readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: Bearer zqbearer$V}]}}
---
apiVersion: $GROUP/v1
kind: Wrapper
metadata: {name: w}
spec:
  manifests:
  - {apiVersion: v1, kind: Secret, metadata: {name: inner}, stringData: {conn: zqnested$V}}
  values: {auth: {rootPassword: zqhelm$V}}
  password: 8812345$V
