//! Whose turn is whose in a conversation.
//!
//! A conversation's id proves nothing: a shared computer or a careless host can give one id to
//! several people. So its turns are divided into visits, and each visit has one owner:
//!
//! | The host names | Then | The turns belong to |
//! |---|---|---|
//! | `c-1` | | `c-1` |
//! | nobody | a tool signs them in as `c-1` | `c-1` |
//! | nobody | the host names `c-1` in the next turn | `c-1` |
//! | nobody | nothing yet | the visitor |

use crate::customer::Customer;

/// Turns that follow each other, and for which the host has named the same customer, or nobody.
#[derive(Debug, Clone)]
pub struct Visit {
    /// Who the host says that it is.
    pub named: Customer,
    /// Who it is with the context that tools have set, which differs after a sign-in by `sets`.
    pub customer: Customer,
}

/// The owner of each of a conversation's visits, which are given oldest first.
pub fn owners(visits: &[Visit]) -> Vec<&Customer> {
    let mut owners: Vec<&Customer> = visits.iter().map(|visit| &visit.customer).collect();
    // It goes backwards, because a visit can be taken along by one that is itself taken along.
    for next in (1..visits.len()).rev() {
        let visit = &visits[next - 1];
        let signs_in = visits[next].named.is_sign_in_of(&visit.named);
        // Someone whom a tool has signed in by one key is not whoever the host names by another.
        let could_be_them = if visit.customer.is_known() {
            visit.customer == *owners[next] || owners[next].is_sign_in_of(&visit.customer)
        } else {
            !visit.customer.contradicts(owners[next])
        };
        if signs_in && could_be_them {
            owners[next - 1] = owners[next];
        }
    }
    owners
}

/// For each visit, whether a run of the visit at the index `own` may see its turns.
///
/// What counts is who that run itself is known to be, and not who has taken it along since. A run
/// that began anonymously still answers to whoever began it.
pub fn visible_from(visits: &[Visit], own: usize) -> Vec<bool> {
    let customer = &visits[own].customer;
    let owners = owners(visits);
    let is_visible = |index| index == own || (customer.is_known() && owners[index] == customer);
    (0..visits.len()).map(is_visible).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::customer::CustomerKeys;

    /// `1` is a visit of the customer 1, `-` an anonymous one, and `-1` one that a tool signed in.
    fn visits(conversation: &str) -> Vec<Visit> {
        let keys = CustomerKeys::Declared(["id".to_owned()].into());
        let customer = |id: &str| keys.identify(json!({"id": id}).as_object().unwrap());
        let visit = |word: &str| match word.strip_prefix('-') {
            Some(id) => Visit {
                named: customer(""),
                customer: customer(id),
            },
            None => Visit {
                named: customer(word),
                customer: customer(word),
            },
        };
        conversation.split(' ').map(visit).collect()
    }

    fn seen_from(conversation: &str, own: usize) -> Vec<usize> {
        let visible = visible_from(&visits(conversation), own);
        (0..visible.len()).filter(|index| visible[*index]).collect()
    }

    #[test]
    fn a_new_turn_sees_its_customers_visits_and_no_others() {
        let table: [(&str, &[usize]); 9] = [
            ("1 -", &[1]),
            ("- 1", &[0, 1]),
            ("1 2", &[1]),
            ("1 2 1", &[0, 2]),
            ("- 1 -", &[2]),
            ("1 - 2 1", &[0, 3]),
            ("-1 1", &[0, 1]),
            ("-1 2", &[1]),
            ("1 2 -1", &[0, 2]),
        ];
        for (conversation, seen) in table {
            let newest = conversation.split(' ').count() - 1;
            assert_eq!(seen_from(conversation, newest), seen, "{conversation}");
        }
    }

    #[test]
    fn a_sign_in_by_one_key_is_not_taken_along_by_a_customer_named_by_another() {
        let keys = CustomerKeys::Inferred {
            keys: ["customer_id".to_owned()].into(),
            set_by_tools: ["account".to_owned()].into(),
            compared: [].into(),
        };
        let who = |context: serde_json::Value| keys.identify(context.as_object().unwrap());
        let signed_in = Visit {
            named: who(json!({})),
            customer: who(json!({"account": "a"})),
        };
        let named = Visit {
            named: who(json!({"customer_id": "c"})),
            customer: who(json!({"customer_id": "c"})),
        };
        assert_eq!(visible_from(&[signed_in, named], 1), [false, true]);
    }

    #[test]
    fn a_resumed_anonymous_run_sees_nothing_of_whoever_took_it_along() {
        assert_eq!(seen_from("1 - 1 -", 1), [1]);
    }
}
