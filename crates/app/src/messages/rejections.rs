//! What to do about a rejected invoice.

use sluza_domain::invoice::rejection::NextStep;

use super::{Audience, Channel, Wording};

impl Wording for NextStep {
    fn words(&self, to: Audience) -> String {
        let dismiss = to.dismiss();
        match self {
            Self::SendTechnicalCorrection if to.channel == Channel::CommandLine => say!(
                to,
                "fix the file, and run `sluza send --replaces ID FILE` with this id",
                "popraw plik i uruchom `sluza send --replaces ID PLIK` z tym identyfikatorem"
            ),
            Self::SendTechnicalCorrection => say!(
                to,
                "its buyer has its QR codes, so fix the file and send it as a technical correction before the \
                 deadline, {how}",
                "nabywca ma jej kody QR, więc popraw plik i przed upływem terminu wyślij go jako korektę techniczną, \
                 {how}",
                how = to.name_original()
            ),
            Self::CompareWithKsef => say!(
                to,
                "look at the invoice that KSeF holds. If this is another one, send it again under a free number. \
                 Either way, {dismiss}",
                "sprawdź fakturę, którą ma KSeF. Jeśli ta jest inna, wyślij ją ponownie pod wolnym numerem. \
                 W obu przypadkach {dismiss}"
            ),
            Self::GetPermission => say!(
                to,
                "get the permission that KSeF names, and send the same file again. If it is not to be filed, {dismiss}",
                "uzyskaj uprawnienie wskazane przez KSeF i wyślij ten sam plik ponownie. Jeśli nie ma trafić do KSeF, \
                 {dismiss}"
            ),
            Self::FixAndSendAgain => say!(
                to,
                "it is not issued, and its number is free. Fix it, and send it again under that number. If it is not \
                 to be filed, {dismiss}",
                "faktura nie jest wystawiona, a jej numer jest wolny. Popraw ją i wyślij ponownie pod tym numerem. \
                 Jeśli nie ma trafić do KSeF, {dismiss}"
            ),
        }
    }
}
