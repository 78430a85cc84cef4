//! Actors and critics as files. docs/runs.md lists their tensors.

use std::path::Path;

use burn::tensor::Device;
use fdual_scalar::tensor::to_vec;

use crate::tensor_file::{FileError, TensorFile};
use crate::{Actor, Critic, GaussianPolicy, Layer, Mlp, Moments, Normaliser, ValueNetwork};

const CRITIC_FORMAT: &str = "value 1";

impl TensorFile {
    fn put(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        let values: Vec<f32> = values.into_iter().map(|value| value as f32).collect();
        self.insert(name, vec![values.len()], values);
    }

    fn get_pairs(&self, names: [&str; 2], size: usize) -> Result<Vec<[f64; 2]>, String> {
        let (first, second) = (self.get(names[0], &[size])?, self.get(names[1], &[size])?);
        Ok(first.iter().zip(second).map(|(&first, &second)| [first.into(), second.into()]).collect())
    }

    fn put_network(&mut self, network: &Mlp) {
        for (index, layer) in network.to_layers().into_iter().enumerate() {
            self.insert(&format!("layers.{index}.weight"), vec![layer.inputs(), layer.bias.len()], layer.weight);
            self.insert(&format!("layers.{index}.bias"), vec![layer.bias.len()], layer.bias);
        }
    }

    /// The network, and the widths of its input and its output.
    fn get_network(&self, device: &Device) -> Result<(Mlp, usize, usize), String> {
        let dimension = |layer: usize, axis| self.shape(&format!("layers.{layer}.weight"))?.get(axis).copied();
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
    /// The kind and the version of its files.
    pub const FORMAT: &'static str = "policy 1";

    /// Replaces the file in one step, so a crash leaves the old one or the new.
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        self.to_tensors().save(path, Self::FORMAT)
    }

    /// What its file holds.
    pub fn to_tensors(&self) -> TensorFile {
        let mut tensors = TensorFile::default();
        tensors.put_network(&self.policy.mean);
        tensors.put("log_std", to_vec(self.policy.log_std.val()).into_iter().map(f64::from));
        tensors.put_normaliser("observation", &self.normaliser);
        tensors.put("action.low", self.action_bounds.iter().map(|bounds| bounds[0]));
        tensors.put("action.high", self.action_bounds.iter().map(|bounds| bounds[1]));
        tensors
    }

    pub fn load(path: &Path, device: &Device) -> Result<Self, FileError> {
        TensorFile::load(path, Self::FORMAT, |tensors| {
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
        let mut tensors = TensorFile::default();
        tensors.put_network(&self.value.network);
        tensors.put_normaliser("observation", &self.normaliser);
        tensors.put_normaliser("return", &self.returns);
        tensors.save(path, CRITIC_FORMAT)
    }

    pub fn load(path: &Path, device: &Device) -> Result<Self, FileError> {
        TensorFile::load(path, CRITIC_FORMAT, |tensors| match tensors.get_network(device)? {
            (network, observations, 1) => Ok(Self {
                value: ValueNetwork { network },
                normaliser: tensors.get_normaliser("observation", observations)?,
                returns: tensors.get_normaliser("return", 1)?,
            }),
            _ => Err("its network has more than one output".into()),
        })
    }
}
