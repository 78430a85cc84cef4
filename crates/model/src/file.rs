//! Actors and critics as safetensors files of float32 tensors. docs/runs.md lists their contents.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use burn::tensor::Device;
use fdual_scalar::tensor::to_vec;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::{Actor, Critic, GaussianPolicy, Layer, Mlp, Moments, Normaliser, ValueNetwork};

/// The one metadata key. Its value is the kind of file and the version of its format.
const FORMAT_KEY: &str = "fdual";
const ACTOR_FORMAT: &str = "policy 1";
const CRITIC_FORMAT: &str = "value 1";

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
    #[error("{} is not a whole `{format}` file of fdual: {reason}", path.display())]
    Invalid { path: PathBuf, format: &'static str, reason: String },
}

/// The tensors of one file, each with its shape.
#[derive(Default)]
struct Tensors(BTreeMap<String, (Vec<usize>, Vec<f32>)>);

impl Tensors {
    fn save(&self, path: &Path, format: &str) -> Result<(), FileError> {
        let write = || {
            let mut views = Vec::new();
            for (name, (shape, values)) in &self.0 {
                let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
                views.push((name, view.map_err(std::io::Error::other)?));
            }
            let metadata = HashMap::from([(FORMAT_KEY.to_string(), format.to_string())]);
            let mut file = AtomicWriteFile::open(path)?;
            file.write_all(&safetensors::serialize(views, Some(metadata)).map_err(std::io::Error::other)?)?;
            file.commit()
        };
        write().map_err(|cause| FileError::Write { path: path.into(), cause })
    }

    fn load<T>(
        path: &Path,
        format: &'static str,
        build: impl FnOnce(&Self) -> Result<T, String>,
    ) -> Result<T, FileError> {
        let bytes = std::fs::read(path).map_err(|cause| FileError::Read { path: path.into(), cause })?;
        let built = Self::parse(&bytes, format).and_then(|tensors| build(&tensors));
        built.map_err(|reason| FileError::Invalid { path: path.into(), format, reason })
    }

    fn parse(bytes: &[u8], format: &str) -> Result<Self, String> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(|error| error.to_string())?;
        match header.metadata().as_ref().and_then(|metadata| metadata.get(FORMAT_KEY)) {
            Some(found) if found == format => {}
            Some(found) => return Err(format!("its format is `{found}`")),
            None => return Err("another program wrote it".into()),
        }
        let mut tensors = Self::default();
        for (name, view) in SafeTensors::deserialize(bytes).map_err(|error| error.to_string())?.iter() {
            if view.dtype() != Dtype::F32 {
                return Err(format!("`{name}` is not float32"));
            }
            let values = view.data().chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
            tensors.0.insert(name.into(), (view.shape().into(), values));
        }
        Ok(tensors)
    }

    fn put(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        let values: Vec<f32> = values.into_iter().map(|value| value as f32).collect();
        self.0.insert(name.into(), (vec![values.len()], values));
    }

    fn get(&self, name: &str, shape: &[usize]) -> Result<&[f32], String> {
        match self.0.get(name) {
            Some((found, values)) if found == shape => Ok(values),
            _ => Err(format!("it has no `{name}` of shape {shape:?}")),
        }
    }

    fn get_pairs(&self, names: [&str; 2], size: usize) -> Result<Vec<[f64; 2]>, String> {
        let (first, second) = (self.get(names[0], &[size])?, self.get(names[1], &[size])?);
        Ok(first.iter().zip(second).map(|(&first, &second)| [first.into(), second.into()]).collect())
    }

    fn put_network(&mut self, network: &Mlp) {
        for (index, layer) in network.to_layers().into_iter().enumerate() {
            self.0.insert(format!("layers.{index}.weight"), (vec![layer.inputs(), layer.bias.len()], layer.weight));
            self.0.insert(format!("layers.{index}.bias"), (vec![layer.bias.len()], layer.bias));
        }
    }

    /// The network, and the widths of its input and its output.
    fn get_network(&self, device: &Device) -> Result<(Mlp, usize, usize), String> {
        let dimension = |layer: usize, axis| self.0.get(&format!("layers.{layer}.weight"))?.0.get(axis).copied();
        let widths: Vec<usize> =
            dimension(0, 0).into_iter().chain((0..).map_while(|layer| dimension(layer, 1))).collect();
        if widths.len() < 2 || widths.contains(&0) {
            return Err("it has no network".into());
        }
        let mut layers = Vec::new();
        for (index, shape) in widths.windows(2).enumerate() {
            let weight = self.get(&format!("layers.{index}.weight"), shape)?.into();
            layers.push(Layer { weight, bias: self.get(&format!("layers.{index}.bias"), &shape[1..])?.into() });
        }
        Ok((Mlp::from_layers(layers, device), widths[0], widths[widths.len() - 1]))
    }

    fn put_normaliser(&mut self, name: &str, normaliser: &Normaliser) {
        self.put(&format!("{name}.mean"), normaliser.moments.iter().map(|moments| moments.mean));
        self.put(&format!("{name}.variance"), normaliser.moments.iter().map(|moments| moments.variance));
        self.put(&format!("{name}.count"), [normaliser.count]);
    }

    fn get_normaliser(&self, name: &str, size: usize) -> Result<Normaliser, String> {
        let pairs = self.get_pairs([&format!("{name}.mean"), &format!("{name}.variance")], size)?;
        let moments = pairs.into_iter().map(|[mean, variance]| Moments { mean, variance }).collect();
        Ok(Normaliser { moments, count: self.get(&format!("{name}.count"), &[1])?[0].into() })
    }
}

impl Actor {
    /// Replaces the file in one step, so a crash leaves the old one or the new.
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        let mut tensors = Tensors::default();
        tensors.put_network(&self.policy.mean);
        tensors.put("log_std", to_vec(self.policy.log_std.val()).into_iter().map(f64::from));
        tensors.put_normaliser("observation", &self.normaliser);
        tensors.put("action.low", self.action_bounds.iter().map(|bounds| bounds[0]));
        tensors.put("action.high", self.action_bounds.iter().map(|bounds| bounds[1]));
        tensors.save(path, ACTOR_FORMAT)
    }

    pub fn load(path: &Path, device: &Device) -> Result<Self, FileError> {
        Tensors::load(path, ACTOR_FORMAT, |tensors| {
            let (mean, observations, actions) = tensors.get_network(device)?;
            Ok(Self {
                policy: GaussianPolicy::from_parts(mean, tensors.get("log_std", &[actions])?, device),
                normaliser: tensors.get_normaliser("observation", observations)?,
                action_bounds: tensors.get_pairs(["action.low", "action.high"], actions)?,
            })
        })
    }
}

impl Critic {
    /// As [`Actor::save`].
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        let mut tensors = Tensors::default();
        tensors.put_network(&self.value.network);
        tensors.put_normaliser("observation", &self.normaliser);
        tensors.put_normaliser("return", &self.returns);
        tensors.save(path, CRITIC_FORMAT)
    }

    pub fn load(path: &Path, device: &Device) -> Result<Self, FileError> {
        Tensors::load(path, CRITIC_FORMAT, |tensors| match tensors.get_network(device)? {
            (network, observations, 1) => Ok(Self {
                value: ValueNetwork { network },
                normaliser: tensors.get_normaliser("observation", observations)?,
                returns: tensors.get_normaliser("return", 1)?,
            }),
            _ => Err("its network has more than one output".into()),
        })
    }
}
