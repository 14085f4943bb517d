//! Writes a report as JUnit XML, which CI services show beside their other tests.
//!
//! Each case is one test, which fails if any of its trials does. One that could not be played to
//! its end is an error instead.

use std::fmt::Write;
use std::io;

use agent_reach::eval::{CaseReport, Miss, Report};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::show::account;
use crate::output::{one_line, plain};

/// The whole document. `suite` is the name of the file of cases.
pub(super) fn junit(report: &Report, suite: &str) -> io::Result<Vec<u8>> {
    let count = |element: &str| {
        let cases = report.cases.iter();
        cases.filter(|case| verdict(case) == Some(element)).count()
    };
    let suite = attribute(suite);
    let tests = report.cases.len().to_string();
    let failures = count("failure").to_string();
    let errors = count("error").to_string();
    let time = seconds(report.cases.iter().map(|case| case.active_ms).sum());
    let totals = [
        ("name", suite.as_str()),
        ("tests", tests.as_str()),
        ("failures", failures.as_str()),
        ("errors", errors.as_str()),
        ("time", time.as_str()),
    ];

    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let suites = xml.create_element("testsuites").with_attributes(totals);
    suites.write_inner_content(|xml| {
        let only_suite = xml.create_element("testsuite").with_attributes(totals);
        only_suite.write_inner_content(|xml| {
            for case in &report.cases {
                write_case(xml, case, &suite, report.trials)?;
            }
            Ok(())
        })?;
        Ok(())
    })?;
    Ok(xml.into_inner())
}

/// The element that says how a case went wrong, if it did.
fn verdict(case: &CaseReport) -> Option<&'static str> {
    if case.misses.is_empty() {
        None
    } else if case.misses.iter().all(|miss| miss.unmet.is_empty()) {
        Some("error")
    } else {
        Some("failure")
    }
}

fn write_case(
    xml: &mut Writer<Vec<u8>>,
    case: &CaseReport,
    suite: &str,
    trials: u32,
) -> io::Result<()> {
    let test = xml
        .create_element("testcase")
        .with_attribute(("name", attribute(&case.name).as_str()))
        .with_attribute(("classname", suite))
        .with_attribute(("time", seconds(case.active_ms).as_str()));
    let Some(element) = verdict(case) else {
        test.write_empty()?;
        return Ok(());
    };

    let failed = case.misses.len();
    let message = format!("{failed} of {trials} trials: {}", summary(&case.misses[0]));
    let mut details = String::new();
    for miss in &case.misses {
        for line in account(miss) {
            let text = line.text.trim().replace('\n', "\n         ");
            let _ = writeln!(details, "{:8} {text}", line.label);
        }
        details.push('\n');
    }
    test.write_inner_content(|xml| {
        xml.create_element(element)
            .with_attribute(("message", attribute(&message).as_str()))
            .write_text_content(BytesText::new(&content(details.trim_end())))?;
        Ok(())
    })?;
    Ok(())
}

fn summary(miss: &Miss) -> &str {
    match miss.unmet.first() {
        Some(unmet) => &unmet.part,
        None => miss.error.as_deref().unwrap_or(""),
    }
}

/// XML has no way to write a control character or these two, and a parser refuses the whole file.
fn content(text: &str) -> String {
    plain(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn attribute(text: &str) -> String {
    content(&one_line(text))
}

fn seconds(milliseconds: u64) -> String {
    format!("{:.3}", milliseconds as f64 / 1000.0)
}
