//! Gives rules `quoted(text, quote)`, which puts a text's own sentences in the place of a model's
//! quote from it.

use cel::ExecutionError;
use cel::common::types::{CelList, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};

use crate::sentence;

pub(super) fn declare(functions: &mut cel::Env) {
    functions
        .add_overload("quoted", "text_quoted", vec![DYN_TYPE, DYN_TYPE], quoted)
        .expect("cel has no function of this name");
}

fn quoted<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let text = args[0].downcast_ref::<CelString>();
    let quote = args[1].downcast_ref::<CelString>();
    let (Some(text), Some(quote)) = (text, quote) else {
        return Err(ExecutionError::function_error(
            "quoted",
            "it takes two texts",
        ));
    };
    let mut list: Vec<Box<dyn Val + 'v>> = Vec::new();
    for sentence in sentence::quoted(text.inner(), quote.inner()) {
        list.push(Box::new(CelString::from(sentence.to_owned())));
    }
    Ok(CowVal::owned(CelList::from(list)))
}
