//! The words of the system or of a library, which are always English.

use super::{Audience, Language};

/// A part of a usual cause, in lower case, and what it means. The first that is found counts.
const IN_POLISH: [(&str, &str); 15] = [
    ("connection refused", "połączenie zostało odrzucone"),
    ("dns error", "nie znaleziono serwera o tej nazwie"),
    ("certificate", "błąd certyfikatu"),
    ("timed out", "upłynął czas oczekiwania"),
    ("unreachable", "sieć lub serwer są nieosiągalne"),
    ("connection reset", "połączenie zostało zerwane"),
    ("connection closed", "połączenie zostało zerwane"),
    ("broken pipe", "połączenie zostało zerwane"),
    ("no such file", "nie ma takiego pliku"),
    ("permission denied", "brak uprawnień"),
    ("no space left", "brak miejsca na dysku"),
    ("is a directory", "to jest folder"),
    ("eof", "dane urywają się przed końcem"),
    ("end of stream", "dane urywają się przed końcem"),
    ("never closed", "dane urywają się przed końcem"),
];

impl Audience {
    /// A Polish reader is told what a usual cause means, or else where to find the original words.
    pub(super) fn cause(self, cause: &str) -> &str {
        if self.language == Language::English {
            return cause;
        }
        let lower = cause.to_lowercase();
        let known = IN_POLISH.iter().find(|(part, _)| lower.contains(part));
        known.map_or("szczegóły techniczne są w angielskiej wersji strony", |(_, polish)| polish)
    }
}
