//! What the name of a field, variable, option or header says of its value.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::is_among;

pub(super) const LONGEST_NAME: usize = 128;
const MOST_WORDS_BEHIND: usize = 3;

/// Every name of a credential has one of these in it.
pub(super) static STEMS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let stems = "pass pw psk pin _pat secret token key cred auth cookie salt pepper sig bearer identified community \
                 dockerc userlist .p12 .pfx .jks";
    AhoCorasick::builder().ascii_case_insensitive(true).build(stems.split_ascii_whitespace()).expect("they are few")
});

/// As a word, or as the end of one: `PGPASSWORD`.
const PASSWORD_ENDINGS: [&str; 7] = ["password", "passwords", "passwd", "passphrase", "passcode", "pass", "pwd"];
const PASSWORD_WORDS: &str =
    "pw psk masterauth bindpw rootpw passin passout keytab userlist dockerconfigjson dockercfg";
/// `proxy_pass` and `first-pass` are none.
const OTHER_PASSES: &str =
    "proxy fastcgi uwsgi scgi grpc memcached first second single multi two by com encom sur over";
/// `key` alone is too common: a toleration and a selector have one.
const KINDS_OF_KEY: &str = "api access private priv encryption encrypt decryption crypto cipher signing sign license \
    licence master auth app application account shared session cookie jwt hmac aes fernet admin client consumer \
    subscription service integration routing deploy unseal recovery ssl tls security webhook write ingest gossip";
const OPEN_KEYS: &str = "public pub host kms topology partition cache sort primary foreign row label annotation \
    selector gpg authorized site object idempotency";
/// A secret of these kinds is a value, wherever it stands. Other fields that end in `secret` may name an object.
const KINDS_OF_SECRET: &str = "client jwt session cookie app api signing shared hmac csrf consumer encryption";
/// After a credential's name, these say that the value is about it.
const DESCRIPTORS: &str = "file files filename path paths dir directory folder location mount volume name names \
    namespace ref refs reference selector label labels annotation annotations env var variable from source provider \
    store backend class engine manager url uri endpoint host port server address domain issuer audience audiences \
    scope scopes type kind mode method methods strategy policy format encoding encoder encryption algorithm algo \
    scheme version ttl timeout expiry expiration expires expire lifetime lifespan validity age duration interval \
    period seconds minutes hours days time refresh rotation renewal length len size bits min max limit count attempts \
    retries rounds iterations cost complexity strength history regex regexp pattern prefix suffix header field \
    attribute attr param parameter claim column query template prompt hint placeholder message description enabled \
    enable disabled required optional stdin command cmd script helper plugin arn usage usages checksum username \
    secure samesite yaml yml json toml ini conf cfg config properties xml sh py js sql tpl html lua crt cert";
/// Before it, these make a switch or a reference of it.
const SWITCHES: &str = "no ask skip use with without enable disable allow require automount existing checksum";
/// After it, these change nothing.
const FORMS: &str = "value values val data content contents string str text txt plain plaintext raw b base hex hash \
    hashed encoded pem old new current previous";

const COLLECTIONS: &str = "data env envs vars variables files values settings";

/// From the strongest down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hint {
    /// `DB_PASSWORD`, `requirepass`.
    Password,
    /// `apiKey`, `GITHUB_TOKEN`, `JWT_SECRET`.
    Token,
    /// `Authorization`, `Cookie`. The same words also name settings, as in `authorization: RBAC`.
    Header,
    /// `secret`, `secretKey`, `dbCredentials`: a credential, or the name of the object that holds it.
    Secret,
    /// `token_github`: other words follow that of the credential.
    Likely,
    /// `STRIPE_KEY`, `auth`, `sig`: a credential only if the value looks like one.
    Possible,
}

/// Whether a variable, option or field of this name holds a credential: `DB_PASSWORD`, `api-key`, `clientSecret`.
///
/// `password-file` and `tokenUrl` do not: they say something about one.
pub fn is_credential_name(name: &str) -> bool {
    hint(name).is_some_and(|hint| hint <= Hint::Secret)
}

pub(crate) fn hint(name: &str) -> Option<Hint> {
    if name.len() > LONGEST_NAME || !STEMS.is_match(name) {
        return None;
    }
    if [".p12", ".pfx", ".jks", "keystore"].iter().any(|ending| name.ends_with(ending)) {
        return Some(Hint::Possible);
    }
    let words = words(name);
    let is_camel_case = name.contains(char::is_lowercase) && name.contains(char::is_uppercase);
    let mut is_last = true;
    for (index, word) in words.iter().enumerate().rev().take(MOST_WORDS_BEHIND + 1) {
        let before = index.checked_sub(1).map_or("", |index| &words[index]);
        if let Some(hint) = of_word(word, before) {
            if is_among(&words[0], SWITCHES) || words.iter().any(|word| word == "existing") {
                return None;
            }
            return match hint {
                _ if is_last => Some(hint),
                Hint::Password if !is_camel_case && word.len() > "pass".len() => Some(hint),
                Hint::Password | Hint::Token | Hint::Secret => Some(Hint::Likely),
                Hint::Header | Hint::Likely | Hint::Possible => None,
            };
        }
        if is_among(word, DESCRIPTORS) {
            return None;
        }
        is_last &= is_among(word, FORMS);
    }
    None
}

/// Whether every entry of a mapping of this name is a credential: `secureJsonData`, `extraSecretEnv`, `secretFiles`.
pub(crate) fn holds_only_credentials(name: &str) -> bool {
    if name.len() > LONGEST_NAME || !["ecret", "ecure"].iter().any(|stem| name.contains(stem)) {
        return false;
    }
    let words = words(name);
    let is_secret = words.iter().rev().skip(1).any(|word| word == "secret" || word == "secure");
    is_secret && !is_among(&words[0], SWITCHES) && words.last().is_some_and(|last| is_among(last, COLLECTIONS))
}

fn of_word(word: &str, before: &str) -> Option<Hint> {
    let ending = |singular: &str| word.strip_suffix('s').unwrap_or(word).strip_suffix(singular);
    let kind = |rest: &'_ str| if rest.is_empty() { before.to_owned() } else { rest.to_owned() };
    if PASSWORD_ENDINGS.iter().any(|ending| word.ends_with(ending)) || is_among(word, PASSWORD_WORDS) {
        return word
            .strip_suffix("pass")
            .is_none_or(|rest| !is_among(&kind(rest), OTHER_PASSES))
            .then_some(Hint::Password);
    }
    if let Some(kind) = ending("key").map(kind) {
        return match kind.as_str() {
            "secret" => Some(Hint::Secret),
            "secretaccess" => Some(Hint::Token),
            _ if is_among(&kind, KINDS_OF_KEY) => Some(Hint::Token),
            _ => (!is_among(&kind, OPEN_KEYS)).then_some(Hint::Possible),
        };
    }
    if let Some(kind) = ending("secret").map(kind) {
        return Some(if is_among(&kind, KINDS_OF_SECRET) { Hint::Token } else { Hint::Secret });
    }
    match word {
        "cookie" if before == "erlang" => Some(Hint::Token),
        "salt" | "pepper" if !before.is_empty() => Some(Hint::Token),
        "authorization" | "cookie" => Some(Hint::Header),
        "tokens" | "salt" | "pepper" | "pat" | "pin" | "bearer" | "community" => Some(Hint::Likely),
        "auth" | "basicauth" | "sig" | "signature" => Some(Hint::Possible),
        _ if word.ends_with("token") => Some(Hint::Token),
        _ => (ending("credential").is_some() || word == "creds").then_some(Hint::Secret),
    }
}

/// In lower case and without digits: `dbAPIKey2` has `db`, `api` and `key`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in name.split(|letter: char| !letter.is_ascii_alphabetic()).filter(|run| !run.is_empty()) {
        let is_capital = |index: usize| run.as_bytes().get(index).is_none_or(u8::is_ascii_uppercase);
        let mut start = 0;
        for index in 1..=run.len() {
            if index == run.len() || (is_capital(index) && !(is_capital(index - 1) && is_capital(index + 1))) {
                words.push(run[start..index].to_ascii_lowercase());
                start = index;
            }
        }
    }
    words
}
