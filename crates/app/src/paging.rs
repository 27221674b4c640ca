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

/// A page for a person, who also wants to know how long the list is, and to go back.
pub struct CountedPage<T> {
    pub items: Vec<T>,
    /// The matches on all pages. It is above [`MAX_COUNT`] if there are too many to count.
    pub count: usize,
    /// How many contain the searched number, if those that have it whole hide some of them.
    pub partial_count: Option<usize>,
    pub older_cursor: Option<String>,
    /// `None` on the first page, and empty on the second.
    pub newer_cursor: Option<String>,
}

pub const MAX_COUNT: usize = 10_000;

impl<T> CountedPage<T> {
    pub(crate) fn new(
        page: ListPage<T>,
        count: usize,
        partial_count: Option<usize>,
        newer_cursor: Option<String>,
    ) -> Self {
        let partial_count = partial_count.filter(|partial| *partial > count || *partial > MAX_COUNT);
        Self { items: page.items, count, partial_count, older_cursor: page.next_cursor, newer_cursor }
    }
}

/// The cursor of the page that ends with a row. `newer` are the `size` rows before that row, the nearest first.
pub(crate) fn cursor_of_newer<T>(newer: &[T], size: usize, cursor_of: impl Fn(&T) -> String) -> String {
    newer.get(size - 1).map(cursor_of).unwrap_or_default()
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
