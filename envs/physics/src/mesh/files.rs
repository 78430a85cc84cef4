//! Reads STL and OBJ meshes, and PNG and binary height fields. An error is a reason, in words.

use std::io::{Cursor, Read};
use std::path::Path;

use super::{HeightField, Triangles};
use crate::algebra::Vec3;

/// The most bytes of one file.
const MAX_BYTES: u64 = 128 << 20;

fn bytes_of(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |error| format!("cannot read it: {error}");
    let file = std::fs::File::open(path).map_err(unreadable)?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_BYTES {
        Err(format!("it is past the limit of {} MB", MAX_BYTES >> 20))
    } else {
        Ok(bytes)
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn widened(vertex: [f32; 3]) -> Vec3<f64> {
    Vec3(vertex.map(f64::from))
}

pub(crate) fn read_triangles(path: &Path) -> Result<Triangles, String> {
    if has_extension(path, "stl") {
        from_stl(bytes_of(path)?)
    } else if has_extension(path, "obj") {
        from_obj(&bytes_of(path)?)
    } else {
        Err("only STL and OBJ meshes are read here".into())
    }
}

fn from_stl(mut bytes: Vec<u8>) -> Result<Triangles, String> {
    const HEADER_BYTES: usize = 80;
    const TRIANGLE_BYTES: usize = 50;
    let count = bytes.get(HEADER_BYTES..).and_then(<[u8]>::first_chunk).map(|&count| u32::from_le_bytes(count));
    if count.is_none_or(|count| bytes.len() != HEADER_BYTES + 4 + TRIANGLE_BYTES * count as usize) {
        return Err("its size does not fit its count of triangles; as in MuJoCo, an STL file must be binary".into());
    }
    // The header of a binary file is free text, which often starts as an ASCII file does.
    bytes[..HEADER_BYTES].fill(0);
    let mesh = stl_io::read_stl(&mut Cursor::new(bytes)).map_err(|error| error.to_string())?;
    Ok(Triangles {
        vertices: mesh.vertices.iter().map(|vertex| widened(vertex.0)).collect(),
        faces: mesh.faces.iter().map(|face| face.vertices).collect(),
    })
}

/// As in MuJoCo, all vertices count, but only the faces of the first object or group.
fn from_obj(bytes: &[u8]) -> Result<Triangles, String> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    let data = obj::ObjData::load_buf_with_config(text.as_bytes(), obj::LoadConfig { strict: false });
    let data = data.map_err(|error| error.to_string())?;
    let vertices: Vec<Vec3<f64>> = data.position.iter().copied().map(widened).collect();

    let has_faces = |object: &&obj::Object| object.groups.iter().any(|group| !group.polys.is_empty());
    let groups = data.objects.iter().find(has_faces).map_or(&[][..], |object| &object.groups);
    let groups = &groups[groups.iter().take_while(|group| group.polys.is_empty()).count()..];
    // A change of material starts a group with the same name and a higher index.
    let first_group = groups.chunk_by(|_, next| next.index > 0).next().unwrap_or_default();
    let mut faces = Vec::new();
    for polygon in first_group.iter().flat_map(|group| &group.polys) {
        let corners: Vec<usize> = polygon.0.iter().map(|corner| corner.0).collect();
        if corners.iter().any(|&corner| corner >= vertices.len()) {
            return Err("a face names a vertex that does not exist".into());
        }
        faces.extend(triangulated(&corners, &vertices));
    }
    Ok(Triangles { vertices, faces })
}

/// A quadrilateral is cut along its shorter diagonal, as MuJoCo cuts it. Any other polygon is a fan.
fn triangulated(corners: &[usize], vertices: &[Vec3<f64>]) -> Vec<[usize; 3]> {
    let length = |from: usize, to: usize| (vertices[to] - vertices[from]).length();
    match *corners {
        [a, b, c, d] if length(b, d) <= length(a, c) => vec![[a, b, d], [b, c, d]],
        _ => (2..corners.len()).map(|last| [corners[0], corners[last - 1], corners[last]]).collect(),
    }
}

/// The number of columns of a height field, and its values by rows from the least y.
pub(crate) fn read_heights(path: &Path) -> Result<(usize, Vec<f32>), String> {
    let bytes = bytes_of(path)?;
    if has_extension(path, "png") { from_png(&bytes) } else { from_binary(&bytes) }
}

/// An image's top row is the greatest y. As in MuJoCo, only the top 8 bits of the first channel count.
fn from_png(bytes: &[u8]) -> Result<(usize, Vec<f32>), String> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(|error| error.to_string())?;
    let (columns, rows) = reader.info().size();
    if u64::from(columns) * u64::from(rows) > HeightField::MAX_HEIGHTS as u64 {
        return Err(format!("it is past the limit of {} heights", HeightField::MAX_HEIGHTS));
    }
    let mut pixels = vec![0; reader.output_buffer_size().unwrap_or_default()];
    let frame = reader.next_frame(&mut pixels).map_err(|error| error.to_string())?;
    let lines = pixels[..frame.buffer_size()].chunks(frame.line_size).rev();
    let values = lines.flat_map(|line| line.iter().step_by(frame.color_type.samples()));
    Ok((frame.width as usize, values.copied().map(f32::from).collect()))
}

/// MuJoCo's own format: the numbers of rows and of columns as 32-bit integers, and then float32 values.
fn from_binary(bytes: &[u8]) -> Result<(usize, Vec<f32>), String> {
    let count = |&word: &[u8; 4]| u64::from(u32::from_le_bytes(word));
    match bytes.as_chunks() {
        ([rows, columns, values @ ..], []) if count(rows) * count(columns) == values.len() as u64 => {
            Ok((count(columns) as usize, values.iter().copied().map(f32::from_le_bytes).collect()))
        }
        _ => Err("it is no PNG file, and its size does not fit the rows and columns that it starts with".into()),
    }
}
