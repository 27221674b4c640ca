//! Pages of lists and of feeds. A cursor is always a row's public id, since gaps between row numbers
//! would show how busy other contexts are.

pub struct ListPage<T> {
    pub items: Vec<T>,
    /// `None` on the last page.
    pub next_cursor: Option<String>,
}

impl<T> ListPage<T> {
    /// `found` has more than `size` rows if there is a next page.
    pub(crate) fn new(mut found: Vec<T>, size: usize, cursor_of: impl Fn(&T) -> String) -> Self {
        let has_more = found.len() > size;
        found.truncate(size);
        Self { next_cursor: found.last().filter(|_| has_more).map(cursor_of), items: found }
    }
}

pub struct FeedQuery {
    /// An identifier or a name.
    pub context: Option<String>,
    /// Empty to start from the beginning.
    pub cursor: String,
    pub size: usize,
}

pub struct FeedPage<T> {
    pub items: Vec<T>,
    /// Where to continue, now or later.
    pub next_cursor: String,
    pub has_more: bool,
}

impl<T> FeedPage<T> {
    /// `found` has more rows than the query asks for if there is a next page.
    pub(crate) fn new(mut found: Vec<T>, query: FeedQuery, cursor_of: impl Fn(&T) -> String) -> Self {
        let has_more = found.len() > query.size;
        found.truncate(query.size);
        Self { next_cursor: found.last().map_or(query.cursor, cursor_of), items: found, has_more }
    }
}
