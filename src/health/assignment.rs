//! The checks on how regions are assigned, which are those of `spyhop admin consistency`.

use super::finding::WHOLE_CLUSTER;
use super::{Finding, Severity};
use crate::client::Client;
use crate::config::CheckName::{Holes, Procedures, Regions};
use crate::listings::Offer;
use crate::operate::consistency::{self, Examination, Problem};

pub async fn check(client: &Client) -> Vec<Finding> {
    let examined = match consistency::examine(client, None).await {
        Ok(examined) => examined,
        Err(error) => {
            return [Regions, Holes, Procedures]
                .map(|check| Finding::not_checked(check, &error))
                .into();
        }
    };
    let mut findings: Vec<_> =
        examined.findings.iter().map(|found| to_finding(found, &examined)).collect();
    findings.extend(examined.gaps.iter().map(|gap| Finding::not_checked(Regions, gap)));
    if !examined.knows_procedures {
        let why = examined.procedure_gap.as_deref().unwrap_or("the master did not answer");
        findings.push(Finding::not_checked(Procedures, why));
    }
    // A region that began to move under a minute ago is routine, and must not change the status.
    findings.extend(examined.busy_note.map(|note| {
        let advice = "Check again in a minute. A region counts as stuck after that long.";
        Finding::new(Regions, Severity::Advice, WHOLE_CLUSTER, note.trim_end_matches('.'), advice)
    }));
    findings
}

fn to_finding(found: &consistency::Finding, examined: &Examination) -> Finding {
    let check = match found.problem {
        Problem::Hole(_) | Problem::Overlap(_) => Holes,
        Problem::StuckProcedure { .. } | Problem::StuckTable(_) => Procedures,
        _ => Regions,
    };
    let subject = (found.region.as_ref().map(|region| region.encoded_name().to_owned()))
        .or(found.table.as_ref().map(ToString::to_string))
        .or(found.procedure.as_ref().map(|procedure| format!("procedure {}", procedure.id)));
    let severity = if found.affects_clients() { Severity::Critical } else { Severity::Warning };
    let step = found.next_step(examined.generation, examined.knows_procedures);
    let advice = if step.repair.is_some() { step.sentences().join(" ") } else { step.advice };
    Finding {
        offers: Vec::from_iter(step.operation.map(|line| Offer::new("Open it (assign)", line))),
        ..Finding::new(check, severity, subject.unwrap_or_default(), found.describe(), advice)
    }
}
