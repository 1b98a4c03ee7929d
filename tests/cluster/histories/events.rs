//! The things that histories are there to try. The model names them as they happen.

macro_rules! events {
    ($($name:ident: $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Event { $($name,)* }

        pub const EVENTS: &[(Event, &str)] = &[$((Event::$name, $text),)*];
    };
}

events! {
    Pruned: "a prune took what the input had dropped",
    NamespacePruned: "a prune took a Namespace",
    DefinitionPruned: "a prune took a CRD",
    Deleted: "a delete took an application's members",
    HandMadeDeleted: "a delete took hand-made objects with their Namespace or CRD",
    NamedRemoved: "a delete of files, or `ensure: absent`, took the claim that it names",
    NamedSpared: "the same left what is kept or somebody else's",
    ClaimStayed: "a claim stayed without --destroy-storage",
    StatefulSetStayed: "a StatefulSet stayed for its claim",
    NamespaceStayed: "a Namespace stayed for its claims",
    StorageDestroyed: "a later prune with --destroy-storage took what had stayed",
    Replaced: "--recreate replaced a claim, with --destroy-storage",
    NotReplaced: "--recreate left a claim",
    Kept: "a keep mark saved an object",
    HeldByKept: "a kept object saved its Namespace or CRD",
    HeldByHelm: "a Helm release saved a Namespace or CRD",
    HeldByOther: "another tool's or application's object saved its Namespace or CRD",
    HeldByHandMade: "a hand-made object saved its Namespace or CRD from a prune",
    ToolsChangeRefused: "a change to another tool's object was refused",
    ApplicationsChangeRefused: "a change to another application's object was refused",
    LeftWithTool: "another tool's object was declared as it is",
    HandedOver: "an object outlived its owner's interest, as the other application declares it",
    LastLetGo: "it went when that one let go too",
    Adopted: "--adopt took an object over",
    FormerOwnerLetGo: "an adopted object outlived its former owner's interest",
    HelmsNotPruned: "a member that Helm had taken over was dropped, and stayed",
    HandMadeTaken: "a hand-made object became a member",
    Forgotten: "an application was forgotten",
    DamageRefused: "a damaged input was refused",
    StrangerRefused: "another environment's input was refused",
    OtherNamespacesRefused: "so was one that has only a CRD in common with the members",
    MembersUnlistable: "a user could not list all members",
    NamespaceUnlistable: "a user could not list all that a Namespace holds",
    NoLease: "a user who may not write Leases could not prune",
    PrunedWithFewerRights: "a user with fewer rights pruned",
    MarkedInMidRun: "a mark in mid-run saved an object",
    ClaimedInMidRun: "Helm or the other application saved an object in mid-run",
    SecondRunFailed: "a second run failed while the first was alive",
    LeaseWaitedOut: "a run followed a killed one",
}
