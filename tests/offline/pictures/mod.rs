//! Explanations, pictures and reports.
