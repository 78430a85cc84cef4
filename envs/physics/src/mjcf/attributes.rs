//! Typed values of an element's attributes, on top of those of its default classes.

use super::tree::Element;
use crate::compile::ModelError;
use crate::description::Softness;

/// The outermost default first, and the element itself last.
pub(super) struct Attributes<'a>(pub Vec<&'a Element>);

impl<'a> Attributes<'a> {
    pub fn own(element: &'a Element) -> Self {
        Self(vec![element])
    }

    pub fn element(&self) -> &'a Element {
        self.0[self.0.len() - 1]
    }

    /// The element that has the last word on an attribute, and that word.
    pub fn find(&self, name: &str) -> Option<(&'a Element, &'a str)> {
        self.0.iter().rev().find_map(|element| Some((*element, element.get(name)?.trim())))
    }

    /// No numbers if it is not given.
    pub fn list(&self, name: &str) -> Result<Vec<f64>, ModelError> {
        let Some((element, text)) = self.find(name) else { return Ok(Vec::new()) };
        let may_be_infinite = name.ends_with("range");
        let is_allowed = |number: &f64| number.is_finite() || (may_be_infinite && number.is_infinite());
        let numbers: Option<Vec<f64>> =
            text.split_whitespace().map(|word| word.parse().ok().filter(is_allowed)).collect();
        numbers
            .ok_or_else(|| element.error(format!("`{name}` must be numbers with spaces between them, but is {text:?}")))
    }

    /// Each layer may give only the first few.
    pub fn leading<const N: usize>(&self, name: &str, mut values: [f64; N]) -> Result<[f64; N], ModelError> {
        for layer in &self.0 {
            let given = Self::own(layer).list(name)?;
            let too_many = || layer.error(format!("`{name}` may have at most {N} numbers, but has {}", given.len()));
            values.get_mut(..given.len()).ok_or_else(too_many)?.copy_from_slice(&given);
        }
        Ok(values)
    }

    pub fn exactly<const N: usize>(&self, name: &str) -> Result<Option<[f64; N]>, ModelError> {
        let Some((element, _)) = self.find(name) else { return Ok(None) };
        let wrong = |given: Vec<f64>| element.error(format!("`{name}` must have {N} numbers, but has {}", given.len()));
        self.list(name)?.try_into().map(Some).map_err(wrong)
    }

    pub fn number(&self, name: &str, default: f64) -> Result<f64, ModelError> {
        Ok(self.leading(name, [default])?[0])
    }

    pub fn non_negative(&self, name: &str, default: f64) -> Result<f64, ModelError> {
        let number = self.number(name, default)?;
        if number >= 0.0 { Ok(number) } else { Err(self.element().error(format!("`{name}` may not be negative"))) }
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)], default: T) -> Result<T, ModelError> {
        let Some((element, word)) = self.find(name) else { return Ok(default) };
        choices.iter().find(|(known, _)| *known == word).map(|&(_, value)| value).ok_or_else(|| {
            let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
            element.error(format!("{name}={word:?} is not simulated here; it may be {}", words.join(", ")))
        })
    }

    /// `true`, `false`, or `None` for `auto`.
    pub fn switch(&self, name: &str, default: Option<bool>) -> Result<Option<bool>, ModelError> {
        self.choice(name, &[("true", Some(true)), ("false", Some(false)), ("auto", None)], default)
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool, ModelError> {
        self.choice(name, &[("true", true), ("false", false)], default)
    }

    pub fn softness(&self, [solref, solimp]: [&str; 2]) -> Result<Softness, ModelError> {
        let default = Softness::default();
        let softness =
            Softness { solref: self.leading(solref, default.solref)?, solimp: self.leading(solimp, default.solimp)? };
        if (softness.solref[0] > 0.0) == (softness.solref[1] > 0.0) {
            Ok(softness)
        } else {
            Err(self.element().error(format!("the two numbers of `{solref}` must both be positive, or neither")))
        }
    }

    /// The attribute named `range`, which the one named `limited` switches.
    pub fn range(&self, range: &str, limited: &str, auto_limits: bool) -> Result<Range, ModelError> {
        self.limit(self.exactly(range)?, [range, limited], auto_limits)
    }

    /// The range that limits a value, if one does, with these `ends` in place of the attribute's.
    pub fn limit(
        &self,
        ends: Option<[f64; 2]>,
        [range, limited]: [&str; 2],
        auto_limits: bool,
    ) -> Result<Range, ModelError> {
        let ends = ends.filter(|&ends| ends != [0.0; 2]);
        let fault = |reason: String| Err(self.element().error(reason));
        match (ends, self.switch(limited, None)?) {
            (Some(_), None) if !auto_limits => fault(format!("with autolimits off, `{range}` needs `{limited}`")),
            (None, Some(true)) => fault(format!("`{limited}` needs a `{range}`")),
            (Some([low, high]), None | Some(true)) if low >= high => fault(format!("`{range}` must rise")),
            (ends, limited) => Ok(Range { ends, binds: limited.unwrap_or(ends.is_some()) }),
        }
    }
}

/// A range as a file gives it.
pub(super) struct Range {
    pub ends: Option<[f64; 2]>,
    /// Whether values are kept between the ends.
    pub binds: bool,
}

impl Range {
    pub fn binding(&self) -> Option<[f64; 2]> {
        self.ends.filter(|_| self.binds)
    }
}
