//! Which answer goes with which question.

use orchestrate_core::rules::{
    Answer, Batch, Capability, Cause, Instruction, Observation, Order, Question, Remark, Ruling, Verdict,
};

/// The content of one capability's answer.
pub(crate) trait Answered: Sized + Send {
    const CAPABILITY: Capability;
    type About<'a>;
    fn question(about: Self::About<'_>) -> Question<'_>;
    /// None for the answer to another question.
    fn from_answer(answer: Answer) -> Option<Self>;
}

macro_rules! answered {
    ($($capability:ident($about:ident) -> $content:ty,)+) => {$(
        impl Answered for $content {
            const CAPABILITY: Capability = Capability::$capability;
            type About<'a> = $about<'a>;

            fn question(about: Self::About<'_>) -> Question<'_> {
                Question::$capability(about)
            }

            fn from_answer(answer: Answer) -> Option<Self> {
                if let Answer::$capability(content) = answer { Some(content) } else { None }
            }
        }
    )+};
}

answered! {
    Ordering(Batch) -> Order,
    Handling(Batch) -> Vec<Instruction>,
    Policy(Batch) -> Vec<Remark>,
    Readiness(Observation) -> Option<Verdict>,
    Deletion(Observation) -> Option<Ruling>,
    Diagnosis(Observation) -> Option<Cause>,
}
