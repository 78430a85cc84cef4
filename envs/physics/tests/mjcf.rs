//! What the reader skips, what it refuses, and the forms in which people save files.

use fdual_physics::{Description, Mjcf, Model, ModelError};

const LIMB: &str = r#"<body name="limb" pos="0 0 1"><joint name="hinge"/><geom size="0.1"/></body>"#;

/// Loads the first of the files, which are all in one folder.
fn load_files(files: &[(&str, &str)]) -> Result<Description, ModelError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let description = Mjcf::read(&folder.path().join(files[0].0))?.description()?;
    Model::new(&description).map(|_| description)
}

/// `inside` goes into the world on line 3, and `after` after it on line 5.
fn load(inside: &str, after: &str) -> Result<Description, ModelError> {
    load_files(&[("robot.xml", &format!("<mujoco>\n<worldbody>{LIMB}\n{inside}\n</worldbody>\n{after}\n</mujoco>"))])
}

fn without_sources(mut description: Description) -> Description {
    for body in &mut description.bodies {
        body.source.clear();
        body.geoms.iter_mut().for_each(|geom| geom.source.clear());
    }
    description
}

#[test]
fn what_would_change_the_dynamics_is_refused_by_element_and_line() {
    let in_world = [
        (r#"<geom type="mesh" mesh="hull"/>"#, "<geom>", "no mesh `hull`"),
        (r#"<geom type="sdf"/>"#, "<geom>", "signed distance field"),
        (r#"<body mocap="true"><joint/><geom size="1"/></body>"#, "<body>", "mocap"),
        (r#"<geom type="hfield" hfield="hills"/>"#, "<geom>", "no hfield `hills`"),
        (r#"<body><joint springyield="1"/><geom size="1"/></body>"#, "<joint>", "springyield"),
        (r#"<body><joint damping="1 2"/><geom size="1"/></body>"#, "<joint>", "quadratic"),
        (r#"<body name="air"><joint/></body>"#, "<body name=\"air\">", "no mass"),
        (r#"<body><geom size="1" frction="2"/></body>"#, "<geom>", "frction"),
        (r#"<geom size="0,1"/>"#, "<geom>", "must be numbers"),
        (r#"<geom size="1" class="steel"/>"#, "<geom>", "no default class"),
        (r#"<geom size="1" quat="0 0 0 0"/>"#, "<geom>", "no direction"),
        ("<composite/>", "<composite>", "not simulated"),
    ];
    let after_world = [
        (r#"<equality><joint joint1="knee"/></equality>"#, "<joint>", "names no joint"),
        (r#"<default><tendon range="0 1"/></default><tendon><spatial/></tendon>"#, "<spatial>", "limits"),
        (r#"<default><damper/></default><actuator><motor joint="hinge"/></actuator>"#, "<motor>", "<damper>"),
        (r#"<option noslip_iterations="2"/>"#, "<option>", "noslip"),
        (r#"<option integrator="implicit"/>"#, "<option>", "may be Euler, RK4, implicitfast"),
        (r#"<option><flag override="enable"/></option>"#, "<flag>", "override"),
        (r#"<tendon><spatial stiffness="5"/></tendon>"#, "<spatial>", "stiffness"),
        (r#"<contact><pair geom1="a" geom2="b"/></contact>"#, "<pair>", "names no geom"),
        (r#"<actuator><general joint="hinge" dyntype="muscle"/></actuator>"#, "<general>", "dyntype"),
        (r#"<actuator><motor joint="knee"/></actuator>"#, "<motor>", "no joint `knee`"),
        (r#"<default><geom shellinertia="true"/></default>"#, "<geom>", "shellinertia"),
        (r#"<keyframe><key qpos="1 2"/></keyframe>"#, "<key>", "at most 1 numbers"),
    ];
    let results = in_world
        .map(|case| (case, 3, load(case.0, "")))
        .into_iter()
        .chain(after_world.map(|case| (case, 5, load("", case.0))));
    for ((text, element, reason), line, result) in results {
        let error = result.expect_err(text);
        assert!(
            error.subject.starts_with(&format!("{element} at line {line} of ")) && error.reason.contains(reason),
            "{error}"
        );
    }
}

#[test]
fn what_mujoco_refuses_is_refused_except_in_a_stored_run() {
    for (text, reason) in [
        (r#"<worldbody><geom size="1" contype="0.5"/></worldbody>"#, "whole number"),
        (r#"<worldbody><body><joint name="hinge"/><geom size="1"/></body></worldbody>"#, "another joint"),
        (r#"<worldbody><geom size="1"><joint/></geom></worldbody>"#, "<geom> cannot hold"),
        (r#"<worldbody><body><geom size="1" mass="-1"/></body></worldbody>"#, "may not be negative"),
        (
            r#"<worldbody><body><inertial pos="0 0 0" mass="1"/><inertial pos="0 0 0" mass="2"/></body></worldbody>"#,
            "only one",
        ),
        (r#"<worldbody childclass="main"/>"#, "no attribute `childclass`"),
        (r#"<actuator><motor joint="hinge" kp="9"/></actuator>"#, "no attribute `kp`"),
        (r#"<asset><motor joint="hinge"/></asset>"#, "<asset> cannot hold"),
        (r#"<default class="robot"/>"#, "only be called `main`"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("<mujoco><worldbody>{LIMB}</worldbody>{text}</mujoco>")).unwrap();
        let mjcf = Mjcf::read(file.path()).unwrap();
        assert!(mjcf.description().expect_err(text).reason.contains(reason), "{text}");
        Model::new(&mjcf.stored_description().unwrap()).unwrap();
    }
}

#[test]
fn all_faults_are_listed_at_once_and_each_only_once() {
    let inside = r#"<geom type="sdf"/><body gravcomp="much"><geom class="shell"/><geom class="shell"/></body>"#;
    let after = r#"<option noslip_iterations="2"/><default><default class="shell"><geom size="1" shellinertia="true"/>
        </default></default><actuator><muscle joint="hinge"/></actuator>"#;
    let message = load(inside, after).unwrap_err().to_string();
    let faults = ["<muscle>", "noslip", "gravcomp", "shellinertia", "distance field"];
    assert_eq!(message.lines().count(), faults.len(), "{message}");
    assert!(message.lines().zip(faults).all(|(line, fault)| line.contains(fault)), "{message}");
}

#[test]
fn a_file_in_another_encoding_is_refused_with_the_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, b"<mujoco>\n<!-- 90\xb0 -->\n</mujoco>").unwrap();
    assert!(Mjcf::read(file.path()).err().unwrap().reason.contains("line 2 is not UTF-8"));
}

#[test]
fn what_cannot_change_the_dynamics_is_skipped() {
    let looks = r#"<light/><camera name="side"/><geom type="mesh" mesh="logo" contype="2" conaffinity="0"/>"#;
    let sections = r#"<asset><mesh name="logo" file="absent.stl"/></asset>
        <visual/><tendon><spatial damping="0.0"><site site="tip"/></spatial></tendon><option solver="PGS"/>
        <equality><joint joint1="hinge" active="false"/></equality><compiler fusestatic="true"/>
        <default><default class="unused"><adhesion gain="1"/><tendon stiffness="2"/></default></default>"#;
    let simulated = |description| Description { visuals: Vec::new(), ..without_sources(description) };
    assert_eq!(load(looks, sections).map(simulated), load("", "").map(simulated));
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one() {
    let clean = format!("<mujoco>\n<worldbody>\n{LIMB}\n</worldbody>\n</mujoco>\n");
    let expected = load_files(&[("robot.xml", &clean)]).map(without_sources).unwrap();
    for text in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("<?xml version=\"1.0\"?>\n<!-- ---- é -- ---->\n{clean}"),
        clean.replace('"', "'").replace("0 0 1", " +0\t0.\n 1e0 ").replace("0.1", ".1"),
    ] {
        assert_eq!(load_files(&[("мой робот.xml", &text)]).map(without_sources).unwrap(), expected);
    }
    let main = r#"<mujoco><worldbody><include file="parts\arm.xml"/></worldbody></mujoco>"#;
    let arm = r#"<mujocoinclude><include file="limb.xml"/></mujocoinclude>"#;
    let limb = format!("<mujoco>{LIMB}</mujoco>");
    let split = load_files(&[("robot.xml", main), ("parts/arm.xml", arm), ("parts/limb.xml", &limb)]);
    assert_eq!(split.map(without_sources).unwrap(), expected);
}

#[test]
fn a_model_written_out_reads_back_the_same() {
    let read = || Mjcf::read("tests/fixtures/random0.xml".as_ref()).unwrap();
    assert_eq!(
        load_files(&[("copy.xml", &read().bundle().xml)]).map(without_sources),
        read().description().map(without_sources)
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let including = |name| format!(r#"<mujoco><include file="{name}"/></mujoco>"#);
    let limbs = |count, limb: &str| load(&limb.repeat(count), "");
    for (result, reason) in [
        (load_files(&[("a.xml", &including("b.xml")), ("b.xml", &including("a.xml"))]), "includes itself"),
        (load_files(&[("a.xml", &including("absent.xml"))]), "cannot read it"),
        (load_files(&[("a.xml", &" ".repeat(17 << 20))]), "limit of 16 MB"),
        (load_files(&[("a.xml", "<mujoco><worldbody>")]), "ends too soon"),
        (load_files(&[("a.xml", "<scene/>")]), "starts with <mujoco>"),
        (load_files(&[("a.urdf", "<robot/>")]), "MuJoCo converts it"),
        (load(&"<body>".repeat(100_000), ""), "100 levels of nesting"),
        (limbs(11, r#"<body><freejoint/><geom size="1"/></body>"#), "64 degrees of freedom"),
        (load("", &"<default/>".repeat(3000)), "2000 classes"),
        (limbs(100_000, "<body/>"), "256 bodies"),
        (limbs(1, &format!(r#"{0}<body><joint/>{0}</body>"#, r#"<geom size="1"/>"#.repeat(100))), "10000 pairs"),
        (load("", &format!("<equality>{}</equality>", r#"<joint joint1="hinge"/>"#.repeat(100_000))), "64 equalities"),
        (limbs(100_000, r#"<geom size="1"/>"#), "2000 geoms"),
    ] {
        let error = result.expect_err(reason);
        assert!(error.reason.contains(reason), "{error}");
    }
}
