//! The check digits of bank accounts.

const POLISH_DIGITS: usize = 26;

/// False for an IBAN or a Polish account with wrong check digits or a wrong length. Other accounts cannot be judged.
pub(crate) fn is_plausible(account: &str) -> bool {
    let compact = compact(account);
    let is_all_digits = compact.bytes().all(|byte| byte.is_ascii_digit());
    // Accounts outside the IBAN system are shorter, so this is a Polish one that may have lost a digit.
    let iban = if is_all_digits && compact.len() >= POLISH_DIGITS - 2 { format!("PL{compact}") } else { compact };
    let [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] = iban.as_bytes() else {
        return !iban.starts_with("PL");
    };
    let remainder = iban[4..].chars().chain(iban[..4].chars()).try_fold(0, |remainder, character| {
        let value = character.to_digit(36)?;
        Some((remainder * if value < 10 { 10 } else { 100 } + value) % 97)
    });
    remainder == Some(1) && (!iban.starts_with("PL") || iban.len() == POLISH_DIGITS + 2)
}

pub(crate) fn compact(account: &str) -> String {
    account.chars().filter(|c| !c.is_whitespace() && *c != '-').collect::<String>().to_ascii_uppercase()
}

#[cfg(test)]
mod tests {
    use super::is_plausible;

    #[test]
    fn check_digits_decide() {
        for good in ["PL61109010140000071219812874", "61 1090 1014 0000 0712 1981 2874", "de89370400440532013000"] {
            assert!(is_plausible(good), "{good}");
        }
        assert!(is_plausible("021000021987654"), "an American account has no check digits");
        for bad in ["PL61109010140000071219812875", "6110901014000007121981287", "DE89370400440532013001", "PLż123456"]
        {
            assert!(!is_plausible(bad), "{bad}");
        }
    }
}
