//! How records and codes are declared, and the view of them that generic code walks.

use std::any::Any;

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::spec::Spec;

pub struct FieldInfo {
    /// Its name in JSON.
    pub name: &'static str,
    pub(crate) doc: &'static str,
    /// Its element below the record's. It is empty if XML has none for it.
    pub path: &'static str,
    pub(crate) spec: Spec,
}

/// What the schema demands of several fields together.
pub(crate) enum Rule {
    ExactlyOne(&'static [&'static str]),
    AtMostOne(&'static [&'static str]),
    /// If the first is given, the second must be too.
    Needs(&'static str, &'static str),
}

pub struct RecordInfo {
    pub name: &'static str,
    pub(crate) doc: &'static str,
    pub fields: &'static [FieldInfo],
    pub(crate) rules: &'static [Rule],
}

pub trait Record: Any {
    fn info(&self) -> &'static RecordInfo;
    /// In the order of [`RecordInfo::fields`].
    fn fields(&self) -> Vec<&dyn Field>;
    fn fields_mut(&mut self) -> Vec<&mut dyn Field>;
}

#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    /// As JSON has it.
    pub word: &'static str,
    pub xml: &'static str,
}

/// One value of a field.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    Text(&'a str),
    Number(Decimal),
    Date(Date),
    Flag(bool),
    Code(&'static Code),
    Record(&'a dyn Record),
}

/// A value that has been read. A code is its index.
pub enum Scalar {
    Text(String),
    Number(Decimal),
    Date(Date),
    Flag(bool),
    Code(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A flag that is off unless it is given, or a record that is always there.
    Plain,
    Optional,
    List,
}

pub trait Value: Default + 'static {
    const CODES: &'static [Code] = &[];

    fn item(&self) -> Item<'_>;

    fn from_scalar(_: Scalar) -> Option<Self> {
        None
    }

    fn as_record(&mut self) -> Option<&mut dyn Record> {
        None
    }
}

pub trait Field {
    fn shape(&self) -> Shape;
    fn codes(&self) -> &'static [Code];
    fn item(&self, index: usize) -> Option<Item<'_>>;
    fn add(&mut self, value: Scalar);
    fn clear(&mut self);
    /// Adds an empty record, if the field holds records.
    fn add_record(&mut self) -> Option<&mut dyn Record>;
}

impl dyn Field + '_ {
    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        (0..).map_while(|index| self.item(index))
    }

    pub fn is_given(&self) -> bool {
        self.item(0).is_some()
    }
}

impl FieldInfo {
    /// How many decimals a number in it has at least, as people write it.
    pub fn usual_decimals(&self) -> u32 {
        if let super::spec::Kind::Number(limits) = self.spec.kind { limits.usual_decimals } else { 0 }
    }
}

impl dyn Record + '_ {
    pub(crate) fn is_blank(&self) -> bool {
        self.fields().iter().all(|field| match (field.shape(), field.item(0)) {
            (Shape::Plain, Some(Item::Record(inner))) => inner.is_blank(),
            (_, item) => item.is_none(),
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'static FieldInfo, &dyn Field)> {
        self.info().fields.iter().zip(self.fields())
    }
}

macro_rules! scalar {
    ($type:ty, $variant:ident, $value:ident => $item:expr) => {
        impl Value for $type {
            fn item(&self) -> Item<'_> {
                let $value = self;
                Item::$variant($item)
            }

            fn from_scalar(scalar: Scalar) -> Option<Self> {
                if let Scalar::$variant(value) = scalar { Some(value) } else { None }
            }
        }
    };
}

scalar!(String, Text, text => text);
scalar!(Decimal, Number, number => *number);
scalar!(Date, Date, day => *day);
scalar!(bool, Flag, flag => *flag);

impl<V: Value> Field for Option<V> {
    fn shape(&self) -> Shape {
        Shape::Optional
    }

    fn codes(&self) -> &'static [Code] {
        V::CODES
    }

    fn item(&self, index: usize) -> Option<Item<'_>> {
        self.as_slice().get(index).map(V::item)
    }

    fn add(&mut self, value: Scalar) {
        *self = V::from_scalar(value);
    }

    fn clear(&mut self) {
        *self = Self::default();
    }

    fn add_record(&mut self) -> Option<&mut dyn Record> {
        self.insert(V::default()).as_record()
    }
}

impl<V: Value> Field for Vec<V> {
    fn shape(&self) -> Shape {
        Shape::List
    }

    fn codes(&self) -> &'static [Code] {
        V::CODES
    }

    fn item(&self, index: usize) -> Option<Item<'_>> {
        self.get(index).map(V::item)
    }

    fn add(&mut self, value: Scalar) {
        self.extend(V::from_scalar(value));
    }

    fn clear(&mut self) {
        *self = Self::default();
    }

    fn add_record(&mut self) -> Option<&mut dyn Record> {
        self.push(V::default());
        self.last_mut()?.as_record()
    }
}

impl<V: Value> Field for V {
    fn shape(&self) -> Shape {
        Shape::Plain
    }

    fn codes(&self) -> &'static [Code] {
        V::CODES
    }

    fn item(&self, index: usize) -> Option<Item<'_>> {
        Some(Value::item(self)).filter(|item| index == 0 && !matches!(item, Item::Flag(false)))
    }

    fn add(&mut self, value: Scalar) {
        *self = V::from_scalar(value).unwrap_or_default();
    }

    fn clear(&mut self) {
        *self = Self::default();
    }

    fn add_record(&mut self) -> Option<&mut dyn Record> {
        self.as_record()
    }
}

/// A list of [`Rule`]s may follow a record after a `+`. Records have no `Debug`, so that an invoice's content cannot
/// reach a log.
macro_rules! records {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident {
            $($(#[doc = $field_doc:literal])* $field:ident: $type:ty = $path:literal, $spec:expr;)*
        } $(+ $rules:expr;)?
    )*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Default, PartialEq)]
        pub struct $name {
            $($(#[doc = $field_doc])* #[doc = concat!("Element: `", $path, "`.")] pub $field: $type,)*
        }

        const _: () = {
            use $crate::model::declaration::{Field, FieldInfo, Item, Record, RecordInfo, Value};

            static INFO: RecordInfo = RecordInfo {
                name: stringify!($name),
                doc: concat!($($doc),*),
                fields: &[$(FieldInfo {
                    name: $crate::model::spec::without_raw_prefix(stringify!($field)),
                    doc: concat!($($field_doc),*),
                    path: $path,
                    spec: $spec,
                }),*],
                rules: [$(&$rules as &[_],)? &[]][0],
            };

            impl Record for $name {
                fn info(&self) -> &'static RecordInfo {
                    &INFO
                }

                fn fields(&self) -> Vec<&dyn Field> {
                    vec![$(&self.$field),*]
                }

                fn fields_mut(&mut self) -> Vec<&mut dyn Field> {
                    vec![$(&mut self.$field),*]
                }
            }

            impl Value for $name {
                fn item(&self) -> Item<'_> {
                    Item::Record(self)
                }

                fn as_record(&mut self) -> Option<&mut dyn Record> {
                    Some(self)
                }
            }
        };
    )*};
}

/// Each variant has its word in JSON and its value in XML.
macro_rules! codes {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident {
            $first:ident = $first_word:literal $first_xml:literal, $($variant:ident = $word:literal $xml:literal,)*
        }
    )*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            #[default]
            $first,
            $($variant,)*
        }

        const _: () = {
            use $crate::model::declaration::{Code, Item, Scalar, Value};

            impl $name {
                pub const ALL: &[Self] = &[Self::$first, $(Self::$variant),*];

                pub fn code(self) -> &'static Code {
                    &<Self as Value>::CODES[self as usize]
                }

                pub fn with_word(word: &str) -> Option<Self> {
                    Self::ALL.iter().copied().find(|one| one.code().word == word)
                }
            }

            impl Value for $name {
                const CODES: &'static [Code] =
                    &[Code { word: $first_word, xml: $first_xml }, $(Code { word: $word, xml: $xml }),*];

                fn item(&self) -> Item<'_> {
                    Item::Code(self.code())
                }

                fn from_scalar(scalar: Scalar) -> Option<Self> {
                    if let Scalar::Code(index) = scalar { Self::ALL.get(index).copied() } else { None }
                }
            }
        };
    )*};
}
