//! Resource quantities, as a quota counts them.

use serde_json::Value;

/// None for the spellings that are too rare to be worth comparing.
pub(super) fn thousandths(quantity: &Value) -> Option<u128> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), Into::into);
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit: u128 = match suffix {
        "m" => 1,
        "" => 1000,
        _ => {
            let (base, prefix) = suffix.strip_suffix('i').map_or((1000_u128, suffix), |prefix| (1024, prefix));
            let prefixes = [if base == 1024 { "K" } else { "k" }, "M", "G", "T"];
            1000 * base.pow(1 + prefixes.iter().position(|known| *known == prefix)? as u32)
        }
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scaled = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(unit)?;
    let divisor = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    scaled.is_multiple_of(divisor).then(|| scaled / divisor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn are_equal(a: &Value, b: &Value) -> bool {
        thousandths(a).is_some_and(|a| Some(a) == thousandths(b))
    }

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in [(json!("1000m"), "1"), (json!(0.5), "500m"), (json!("1.5Gi"), "1536Mi"), (json!(2000), "2k")] {
            assert!(are_equal(&a, &json!(b)), "{a}");
        }
        for (a, b) in [("1G", "1Gi"), ("1m", "1M"), ("0.0001", "0"), ("", "0"), ("lots", "many")] {
            assert!(!are_equal(&json!(a), &json!(b)), "{a}");
        }
    }
}
