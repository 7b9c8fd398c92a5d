//! From the layers' opinions and a person's answer to one verdict.

use tc_events::{Approval, Decision, Effect, OnConfirm, Verdict};

use crate::{
    case::Case,
    layers::{LAYERS, Opinion},
};

/// What each layer says, in order. `None` is no objection.
pub fn opinions(case: &Case) -> [(&'static str, Option<Opinion>); LAYERS.len()] {
    LAYERS.map(|(name, layer)| (name, layer(case)))
}

pub fn verdict(case: &Case) -> Verdict {
    let mut verdict = strictest(case);
    match case.context.approval(case.id) {
        _ if verdict.decision == Decision::Deny => {}
        // An allowed task was parked by its sub-agent, which must hear the answer.
        Some(_) if case.name == "task" && verdict.decision == Decision::Allow => {}
        Some(approval) => apply(approval, case, &mut verdict),
        None if verdict.decision == Decision::Confirm
            && case.context.turn.on_confirm == OnConfirm::Deny =>
        {
            verdict.decision = Decision::Deny;
            verdict.reason += ", and nobody is here to ask";
        }
        None => {}
    }
    if verdict.decision == Decision::Deny {
        verdict.leave.clear();
    }
    verdict
}

fn strictest(case: &Case) -> Verdict {
    let given: Vec<(&str, Opinion)> =
        opinions(case).into_iter().filter_map(|(name, it)| Some((name, it?))).collect();
    let decision = given.iter().map(|(_, it)| it.decision).max().unwrap_or_default();
    let mut verdict = Verdict { decision, ..Verdict::default() };
    let mut remedies = Vec::new();
    for (layer, opinion) in given {
        verdict.leave.extend(opinion.leave);
        if opinion.decision != decision {
            continue;
        }
        if verdict.layer.is_empty() {
            (verdict.layer, verdict.reason) = (layer.into(), opinion.reason);
        }
        // No one of them would be enough.
        remedies.extend(opinion.remedy);
    }
    Verdict { remedy: (!remedies.is_empty()).then(|| remedies.join(", and ")), ..verdict }
}

fn apply(approval: &Approval, case: &Case, verdict: &mut Verdict) {
    let words = approval.text.as_deref().filter(|text| !text.trim().is_empty());
    (verdict.decision, verdict.reason) = match (approval.granted, words) {
        (true, _) => (Decision::Allow, "a person approved it".into()),
        (false, Some(words)) => (Decision::Deny, format!("the user refused it: {words}")),
        (false, None) => (Decision::Deny, "the user refused it".into()),
    };
    verdict.layer = "person".into();
    verdict.remedy = None;
    if approval.granted && case.has(Effect::Ask) {
        verdict.answer = Some(words.unwrap_or("The user said to carry on.").into());
    }
}
