//! Reading, planning and migrating Terraform files.
