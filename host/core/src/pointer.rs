//! JSON pointers (RFC 6901), by which fields are named everywhere.

/// The pointer of the field `key` in the mapping at `parent`.
pub fn pointer_to(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The keys and indexes along `pointer`.
pub fn pointer_keys(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_comes_back_as_it_went_in() {
        let pointer = pointer_to("/a", "b/~1");
        assert_eq!((pointer.as_str(), pointer_keys(&pointer)), ("/a/b~1~01", vec!["a".into(), "b/~1".into()]));
    }
}
