//! Refuses a key that is written twice. The second would replace the first, which may hold a guard.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Any value in which no object has a key twice.
pub struct NoKeyTwice(pub Value);

impl<'de> Deserialize<'de> for NoKeyTwice {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        value.deserialize_any(Self(Value::Null))
    }
}

macro_rules! accept {
    ($($visit:ident($scalar:ty)),*) => {
        $(fn $visit<E>(self, scalar: $scalar) -> Result<Self, E> { Ok(Self(scalar.into())) })*
    };
}

impl<'de> Visitor<'de> for NoKeyTwice {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    accept!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<Self, S::Error> {
        let mut list = Vec::new();
        while let Some(Self(item)) = items.next_element()? {
            list.push(item);
        }
        Ok(Self(list.into()))
    }

    fn visit_map<M: MapAccess<'de>>(self, mut fields: M) -> Result<Self, M::Error> {
        let mut object = Map::new();
        while let Some((key, Self(value))) = fields.next_entry::<String, Self>()? {
            if object.contains_key(&key) {
                return Err(M::Error::custom(format_args!("`{key}` is there twice in the object")));
            }
            object.insert(key, value);
        }
        Ok(Self(object.into()))
    }
}
