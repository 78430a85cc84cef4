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
        (r#"<geom type="mesh" mesh="hull"/>"#, "<geom>", "mesh"),
        (r#"<geom type="box" size="1 1 1"/>"#, "<geom>", "sphere-box contacts"),
        (r#"<body gravcomp="1"/>"#, "<body>", "gravcomp"),
        (r#"<body><joint springdamper="1 1"/><geom size="1"/></body>"#, "<joint>", "springdamper"),
        (r#"<body><joint damping="1 2"/><geom size="1"/></body>"#, "<joint>", "at most 1"),
        (r#"<body name="air"><joint/></body>"#, "<body name=\"air\">", "no mass"),
        (r#"<body><geom size="1" frction="2"/></body>"#, "<geom>", "frction"),
        (r#"<geom size="0,1"/>"#, "<geom>", "must be numbers"),
        (r#"<geom size="1" class="steel"/>"#, "<geom>", "no default class"),
        (r#"<geom size="1" quat="0 0 0 0"/>"#, "<geom>", "no direction"),
        ("<composite/>", "<composite>", "not simulated"),
    ];
    let after_world = [
        (r#"<equality><weld body1="limb"/></equality>"#, "<weld>", "not simulated"),
        (r#"<option cone="elliptic"/>"#, "<option>", "elliptic"),
        (r#"<option integrator="implicit"/>"#, "<option>", "may be Euler, RK4, implicitfast"),
        (r#"<option><flag override="enable"/></option>"#, "<flag>", "override"),
        (r#"<tendon><fixed stiffness="5"/></tendon>"#, "<fixed>", "stiffness"),
        (r#"<contact><pair geom1="a" geom2="b"/></contact>"#, "<pair>", "not simulated"),
        (r#"<actuator><general joint="hinge" dyntype="filter"/></actuator>"#, "<general>", "dyntype"),
        (r#"<actuator><motor joint="knee"/></actuator>"#, "<motor>", "no joint `knee`"),
        (r#"<default><geom shellinertia="true"/></default>"#, "<geom>", "shellinertia"),
        (r#"<keyframe><key qpos="1 2"/></keyframe>"#, "<key>", "must have 1 numbers"),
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
fn what_cannot_change_the_dynamics_is_skipped() {
    let looks = r#"<light/><camera name="side"/><geom type="mesh" mesh="logo" contype="0" conaffinity="0"/>"#;
    let sections = r#"<asset><mesh name="logo" file="absent.stl"/></asset><sensor><jointpos joint="hinge"/></sensor>
        <visual/><tendon><fixed damping="0.0"><joint joint="hinge" coef="1"/></fixed></tendon><option solver="PGS"/>"#;
    assert_eq!(load(looks, sections).map(without_sources), load("", "").map(without_sources));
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
    let (arm, limb) =
        (r#"<mujocoinclude><include file="limb.xml"/></mujocoinclude>"#, format!("<mujoco>{LIMB}</mujoco>"));
    let split = load_files(&[("robot.xml", main), ("parts/arm.xml", arm), ("parts/limb.xml", &limb)]);
    assert_eq!(split.map(without_sources).unwrap(), expected);
}

#[test]
fn a_model_written_out_reads_back_the_same() {
    let mjcf = Mjcf::read(&std::path::PathBuf::from("tests/fixtures/random0.xml")).unwrap();
    assert_eq!(
        load_files(&[("copy.xml", &mjcf.to_xml())]).map(without_sources),
        mjcf.description().map(without_sources)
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
        (load_files(&[("a.xml", "<robot/>")]), "starts with <mujoco>"),
        (load(&"<body>".repeat(100_000), ""), "100 levels of nesting"),
        (limbs(11, r#"<body><freejoint/><geom size="1"/></body>"#), "64 degrees of freedom"),
        (limbs(100_000, "<body/>"), "256 bodies"),
        (limbs(1001, r#"<geom size="1"/>"#), "1000 pairs"),
        (limbs(100_000, r#"<geom size="1"/>"#), "2000 geoms"),
    ] {
        let error = result.expect_err(reason);
        assert!(error.reason.contains(reason), "{error}");
    }
}
