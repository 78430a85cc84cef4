//! Actors and critics as files. docs/runs.md lists their tensors.

use std::path::Path;

use burn::tensor::Device;
use fdual_scalar::tensor::to_vec;

use crate::normaliser::USUAL_FLOOR;
use crate::tensor_file::{FileError, TensorFile, replace_file};
use crate::{Activation, Actor, Critic, GaussianPolicy, Layer, Mlp, Moments, Nonlinearity, Normaliser, ValueNetwork};

/// The versions of a value network's file, oldest first.
const CRITIC_FORMATS: [&str; 2] = ["value 1", "value 2"];
/// An empty tensor with this name, and then an activation's, marks a network that does not have tanh.
const ACTIVATION_MARK: &str = "activation.";
/// An empty tensor with this name marks a network with normalised layers.
const NORMALISED_MARK: &str = "normalised";

impl TensorFile {
    /// The older of a format's two versions, if that can hold this network, and else the newer.
    fn oldest_of(&self, [first, second]: [&'static str; 2]) -> &'static str {
        let is_new =
            |name: &str| name.ends_with(".floor") || name.starts_with(ACTIVATION_MARK) || name == NORMALISED_MARK;
        if self.tensors().any(|(name, _)| is_new(name)) { second } else { first }
    }

    fn put(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        let values: Vec<f32> = values.into_iter().map(|value| value as f32).collect();
        self.insert(name, vec![values.len()], values);
    }

    fn get_pairs(&self, names: [&str; 2], size: usize) -> Result<Vec<[f64; 2]>, String> {
        let first = self.get(names[0], &[size])?;
        let second = self.get(names[1], &[size])?;
        Ok(first.iter().zip(second).map(|(&first, &second)| [first.into(), second.into()]).collect())
    }

    fn put_nonlinearity(&mut self, Nonlinearity { activation, normalise }: Nonlinearity) {
        if activation != Activation::Tanh {
            self.put(&format!("{ACTIVATION_MARK}{}", activation.name()), []);
        }
        if normalise {
            self.put(NORMALISED_MARK, []);
        }
    }

    fn get_nonlinearity(&self) -> Result<Nonlinearity, String> {
        let named = self.tensors().find_map(|(name, _)| name.strip_prefix(ACTIVATION_MARK)).unwrap_or("tanh");
        let known = Activation::ALL.into_iter().find(|activation| activation.name() == named);
        let activation = known.ok_or_else(|| format!("its activation `{named}` is not one of this release"))?;
        Ok(Nonlinearity { activation, normalise: self.shape(NORMALISED_MARK).is_some() })
    }

    fn put_network(&mut self, network: &Mlp) {
        self.put_nonlinearity(network.nonlinearity);
        for (index, layer) in network.to_layers().into_iter().enumerate() {
            self.insert(&format!("layers.{index}.weight"), vec![layer.inputs(), layer.bias.len()], layer.weight);
            self.insert(&format!("layers.{index}.bias"), vec![layer.bias.len()], layer.bias);
        }
    }

    fn get_network(&self, device: &Device) -> Result<Mlp, String> {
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
        Ok(Mlp::from_layers(layers, self.get_nonlinearity()?, device))
    }

    fn put_normaliser(&mut self, name: &str, normaliser: &Normaliser) {
        self.put(&format!("{name}.mean"), normaliser.moments.iter().map(|moments| moments.mean));
        self.put(&format!("{name}.variance"), normaliser.moments.iter().map(|moments| moments.variance));
        self.put(&format!("{name}.count"), [normaliser.count]);
        let floors = normaliser.moments.iter().map(|moments| moments.floor);
        if floors.clone().any(|floor| floor as f32 != USUAL_FLOOR as f32) {
            self.put(&format!("{name}.floor"), floors);
        }
    }

    fn get_normaliser(&self, name: &str, size: usize) -> Result<Normaliser, String> {
        let pairs = self.get_pairs([&format!("{name}.mean"), &format!("{name}.variance")], size)?;
        let mut moments: Vec<_> = pairs.into_iter().map(|[mean, variance]| Moments::new(mean, variance)).collect();
        let floors = format!("{name}.floor");
        if self.shape(&floors).is_some() {
            moments.iter_mut().zip(self.get(&floors, &[size])?).for_each(|(own, &floor)| own.floor = floor.into());
        }
        Ok(Normaliser { moments, count: self.get(&format!("{name}.count"), &[1])?[0].into() })
    }
}

impl Actor {
    /// The versions of its file, oldest first.
    pub const FORMATS: [&'static str; 2] = ["policy 1", "policy 2"];

    /// The oldest version that can hold what [`Actor::to_tensors`] gave.
    pub fn format_of(tensors: &TensorFile) -> &'static str {
        tensors.oldest_of(Self::FORMATS)
    }

    /// Replaces the file in one step, so a crash leaves the old one or the new.
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        replace_file(path, &self.to_bytes())
    }

    /// The contents of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let tensors = self.to_tensors();
        tensors.to_bytes(Self::format_of(&tensors))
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
        TensorFile::load(path, &Self::FORMATS, |tensors| Self::from_tensors(tensors, device))
    }

    /// The inverse of [`Actor::to_bytes`]. Errors call the file `path`.
    pub fn from_bytes(bytes: &[u8], path: &Path, device: &Device) -> Result<Self, FileError> {
        TensorFile::from_bytes(bytes, path, &Self::FORMATS, |tensors| Self::from_tensors(tensors, device))
    }

    fn from_tensors(tensors: &TensorFile, device: &Device) -> Result<Self, String> {
        let mean = tensors.get_network(device)?;
        let observations = mean.architecture().inputs();
        let actions = mean.architecture().outputs();
        Ok(Self {
            policy: GaussianPolicy::from_parts(mean, tensors.get("log_std", &[actions])?, device),
            normaliser: tensors.get_normaliser("observation", observations)?,
            action_bounds: tensors.get_pairs(["action.low", "action.high"], actions)?,
        })
    }
}

impl Critic {
    /// Replaces the file in one step, so a crash leaves the old one or the new.
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        let mut tensors = TensorFile::default();
        tensors.put_network(&self.value.network);
        tensors.put_normaliser("observation", &self.normaliser);
        tensors.put_normaliser("return", &self.returns);
        tensors.save(path, tensors.oldest_of(CRITIC_FORMATS))
    }

    pub fn load(path: &Path, device: &Device) -> Result<Self, FileError> {
        TensorFile::load(path, &CRITIC_FORMATS, |tensors| {
            let network = tensors.get_network(device)?;
            let architecture = network.architecture();
            if architecture.outputs() != 1 {
                return Err("its network has more than one output".into());
            }
            Ok(Self {
                value: ValueNetwork { network },
                normaliser: tensors.get_normaliser("observation", architecture.inputs())?,
                returns: tensors.get_normaliser("return", 1)?,
            })
        })
    }
}
