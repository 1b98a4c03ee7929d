//! How likely a text is to turn up twice by chance.

const LONGEST_WORD: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// `disabled`, `WaitForFirstConsumer`, `IN_PROGRESS`, `not found`.
    Words,
    /// `fast-ssd-2`, `db.example.com:5432`, `Deployment/shop/web-1`, `1024Mi`.
    Name,
    /// `Summer2024`, `s3cr3t!`, `9f86d081884c`.
    Random,
}

impl Shape {
    pub fn of(text: &str) -> Self {
        if text.split(' ').all(|word| is_word(word) || is_constant(word)) {
            Self::Words
        } else if text.split(['/', ':', ',', '=', ' ', '*']).all(is_name) {
            Self::Name
        } else {
            Self::Random
        }
    }
}

/// Letters whose case is not random, and that can be pronounced.
fn is_word(word: &str) -> bool {
    if word.len() > LONGEST_WORD || !word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return false;
    }
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    let mut consonants = word.split(|letter: char| "aeiouyAEIOUY".contains(letter));
    (3 * capitals <= word.len() + 1 || capitals == word.len()) && consonants.all(|run| run.len() < 7)
}

fn is_constant(word: &str) -> bool {
    !word.contains(char::is_lowercase) && word.split('_').all(is_word)
}

/// Names keep to one case where they have digits, and passwords are made not to.
fn is_name(name: &str) -> bool {
    let has = |class: fn(&u8) -> bool| name.as_bytes().iter().any(class);
    let is_quantity = name.trim_start_matches(|digit: char| digit.is_ascii_digit()).len() <= 2;
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    (!is_mixed || is_quantity) && name.split(['-', '_', '.']).all(is_piece)
}

/// `web`, `k8s`, `v1beta1` or `5432`.
fn is_piece(piece: &str) -> bool {
    let runs = piece.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let is_sound = |run: &[u8]| match run[0].is_ascii_digit() {
        true => run.len() < 8,
        false => str::from_utf8(run).is_ok_and(|letters| {
            letters.len() <= 2 && letters.bytes().all(|byte| byte.is_ascii_alphabetic()) || is_word(letters)
        }),
    };
    let most = if piece.starts_with('v') { 4 } else { 3 };
    runs.enumerate().all(|(index, run)| index < most && is_sound(run))
}
