//! Credentials that show what they are: private keys, and tokens and hashes with a known prefix.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;

use super::{Shape, Span, head, leading};

const PEM: &str = "-----BEGIN ";
/// The same in base64, as in a kubeconfig.
const ENCODED_PEM: &str = "LS0tLS1CRUdJTi";
const JWT: &str = "eyJ";
const TOKENS: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- xoxb- xoxp- xoxa- xoxs- xapp- sk_live_ \
    sk_test_ rk_live_ whsec_ sk- AKIA ASIA AIza ya29. GOCSPX- SG. npm_ pypi- hvs. hvb. hf_ dop_v1_ dckr_pat_ glsa_ \
    glc_ shpat_ tskey- NRAK- AGE-SECRET-KEY- sha256~";
const HASHES: &str = "$2a$ $2b$ $2y$ $apr1$ $5$ $6$ $argon2 $pbkdf2 {SHA} {SSHA} SCRAM-SHA-256$";
const SHORTEST_TAIL: usize = 16;
const LONGEST_ID: usize = 55;

static PREFIXES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let listed = TOKENS.split_ascii_whitespace().chain(HASHES.split_ascii_whitespace());
    let prefixes = listed.chain([PEM, ENCODED_PEM, JWT]);
    AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(prefixes).expect("they are few")
});

pub(super) fn find(text: &str, spans: &mut Vec<Span>) {
    if text.len() < SHORTEST_TAIL {
        return;
    }
    let mut done = 0;
    for found in PREFIXES.find_iter(text) {
        let (before, rest) = text.split_at(found.start());
        let prefix = &text[found.range()];
        let is_inside_word = before.ends_with(char::is_alphanumeric) && !before.ends_with("\\n");
        if found.start() < done || ((is_inside_word || is_inside_id(before)) && prefix != PEM) {
            continue;
        }
        let run = |signs: &str| {
            let tail = leading(&text[found.end()..], |sign| sign.is_ascii_alphanumeric() || signs.contains(sign));
            &rest[..prefix.len() + tail.len()]
        };
        let (token, is_credential) = match prefix {
            PEM => private_key(rest).map_or((prefix, false), |key| (key, true)),
            ENCODED_PEM => (run("+/="), decoded(run("+/=")).is_some_and(|pem| pem.contains("PRIVATE KEY"))),
            JWT => (run("-_."), run("-_.").matches('.').count() >= 2 && run("-_.").len() > 2 * SHORTEST_TAIL),
            _ => {
                let token =
                    run(if HASHES.contains(prefix) { "$./+=,:" } else { "-_." }).trim_end_matches(['.', ',', ':']);
                let tail = token.get(prefix.len()..).unwrap_or_default();
                // `sk-` also starts names, which a hash at their end must not turn into tokens.
                let is_solid = tail.split(['-', '.']).any(|piece| piece.len() >= SHORTEST_TAIL);
                (
                    token,
                    tail.len() >= SHORTEST_TAIL && (is_solid || prefix.len() > 4 && Shape::of(tail) == Shape::Random),
                )
            }
        };
        done = found.start() + token.len();
        if is_credential {
            spans.push(found.start()..done);
        }
    }
}

/// An ApplySet's id is random base64, and so may hold a token's prefix by chance. Rules tell owners by it.
fn is_inside_id(before: &str) -> bool {
    let word = before.bytes().rev().take(LONGEST_ID).take_while(|it| it.is_ascii_alphanumeric() || b"-_".contains(it));
    before[before.len() - word.count()..].starts_with("applyset-")
}

/// From its first line to its last, or to the end of a text that was cut short.
fn private_key(text: &str) -> Option<&str> {
    let label = head(&text[PEM.len()..], 40).split("-----").next()?;
    let last_line = format!("-----END {label}-----");
    label
        .contains("PRIVATE KEY")
        .then(|| text.find(&last_line).map_or(text.trim_end(), |end| &text[..end + last_line.len()]))
}

/// The text that `encoded` stands for, if it is base64 and stands for text.
pub(crate) fn decoded(encoded: &str) -> Option<String> {
    let bytes =
        if encoded.contains('\n') { BASE64.decode(encoded.replace(['\n', '\r'], "")) } else { BASE64.decode(encoded) };
    String::from_utf8(bytes.ok()?).ok()
}
