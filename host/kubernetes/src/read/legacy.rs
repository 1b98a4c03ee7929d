//! OpenShift 3 served its own kinds as plain `v1`, and many files still say so.

use serde_json::Value;

pub(super) fn add_group(object: &mut Value) {
    if object["apiVersion"] != "v1" {
        return;
    }
    let group = match object["kind"].as_str().unwrap_or_default() {
        "DeploymentConfig" => "apps",
        "Build" | "BuildConfig" => "build",
        "Image" | "ImageStream" | "ImageStreamTag" | "ImageStreamImage" | "ImageStreamImport"
        | "ImageStreamMapping" => "image",
        "Route" => "route",
        "Project" | "ProjectRequest" => "project",
        "Template" => "template",
        "SecurityContextConstraints" => "security",
        "ClusterResourceQuota" => "quota",
        "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding" | "RoleBindingRestriction" => "authorization",
        "User" | "Group" | "Identity" => "user",
        "OAuthClient" => "oauth",
        "EgressNetworkPolicy" | "NetNamespace" | "HostSubnet" | "ClusterNetwork" => "network",
        _ => return,
    };
    object["apiVersion"] = format!("{group}.openshift.io/v1").into();
}
