//! Typed values of an element's attributes, on top of those of its default classes.

use super::tree::Element;
use crate::compile::ModelError;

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

    /// Refuses every attribute but the `known` ones, and the `neutral` ones at the value at which they do nothing.
    pub fn allow(&self, known: &[&str], neutral: &[(&str, &str)]) -> Result<(), ModelError> {
        let names = self.0.iter().flat_map(|element| &element.attributes).map(|(name, _)| name.as_str());
        for (name, (element, value)) in
            names.filter(|name| !known.contains(name)).filter_map(|name| Some((name, self.find(name)?)))
        {
            let same = |idle: &str| {
                value == idle
                    || value
                        .split_whitespace()
                        .all(|word| word.parse::<f64>().is_ok_and(|number| Ok(number) == idle.parse()))
            };
            if !neutral.iter().any(|&(known, idle)| known == name && same(idle)) {
                return Err(element.error(format!("{name}={value:?} is not simulated here")));
            }
        }
        Ok(())
    }

    /// No numbers if it is not given.
    pub fn list(&self, name: &str) -> Result<Vec<f64>, ModelError> {
        let Some((element, text)) = self.find(name) else { return Ok(Vec::new()) };
        let number = |word: &str| word.parse::<f64>().ok().filter(|number| number.is_finite());
        let numbers: Option<Vec<f64>> = text.split_whitespace().map(number).collect();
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

    /// The range that is given, and whether it binds.
    pub fn range(&self, range: &str, limited: &str, auto_limits: bool) -> Result<(Option<[f64; 2]>, bool), ModelError> {
        let given = self.exactly::<2>(range)?.filter(|&given| given != [0.0; 2]);
        let fault = |reason: String| Err(self.element().error(reason));
        match (given, self.switch(limited, None)?) {
            (Some(_), None) if !auto_limits => fault(format!("with autolimits off, `{range}` needs `{limited}`")),
            (None, Some(true)) => fault(format!("`{limited}` needs a `{range}`")),
            (Some([low, high]), None | Some(true)) if low >= high => fault(format!("`{range}` must rise")),
            (given, limited) => Ok((given, limited.unwrap_or(given.is_some()))),
        }
    }
}
