//! Gives rules `sentences(text)`, with which `choices` can hold a model to quoting a text.

use cel::ExecutionError;
use cel::common::types::{CelList, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};

use crate::sentence;

pub(super) fn declare(functions: &mut cel::Env) {
    functions
        .add_overload("sentences", "text_sentences", vec![DYN_TYPE], sentences)
        .expect("cel has no function of this name");
}

fn sentences<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let Some(text) = args[0].downcast_ref::<CelString>() else {
        return Err(ExecutionError::function_error(
            "sentences",
            "it takes a text",
        ));
    };
    let mut list: Vec<Box<dyn Val + 'v>> = Vec::new();
    for sentence in sentence::sentences(text.inner()) {
        list.push(Box::new(CelString::from(sentence.to_owned())));
    }
    Ok(CowVal::owned(CelList::from(list)))
}
