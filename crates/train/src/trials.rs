//! Runs that leave nothing but their final return.

use fdual_learner::{Device, Source};
use fdual_scalar::tensor::to_vec;
use rayon::prelude::*;

use crate::config::Config;
use crate::error::TrainError;
use crate::host::Host;
use crate::method::Learnt;
use crate::start::{self, Origin, World};

/// The mean return of each config's last evaluation, or nothing where its weights stopped being finite or many of
/// its episodes blew up. Configs that can share launches do, and each gets the return that its own run would have.
pub fn final_returns(configs: &[Config], host: Option<&dyn Host>) -> Result<Vec<Option<f64>>, TrainError> {
    let host_of = |config: &Config| host.filter(|host| config.is_hosted_by(*host));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, config) in configs.iter().enumerate() {
        let fits =
            |group: &&mut Vec<usize>| host_of(config).is_none() && config.shares_launches_with(&configs[group[0]]);
        match groups.iter_mut().find(fits) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    let members_of = |group: &[usize]| -> Vec<Config> { group.iter().map(|&index| configs[index].clone()).collect() };
    let train = |group: &Vec<usize>| {
        let mut members = members_of(group);
        train_group(World::of(None, host_of(&members[0])), &mut members)
    };
    // A GPU takes one group at a time, and so does a host.
    let mut side_by_side = Vec::new();
    let mut in_turn = Vec::new();
    for group in groups {
        let members = members_of(&group);
        let shares_cores = host_of(&members[0]).is_none() && goes_to_cpu(&members)?;
        if shares_cores { side_by_side.push(group) } else { in_turn.push(group) }
    }
    let mut results: Vec<Vec<Option<f64>>> = side_by_side.par_iter().map(train).collect::<Result<_, _>>()?;
    for group in &in_turn {
        results.push(train(group)?);
    }
    let mut returns = vec![None; configs.len()];
    let indices = side_by_side.into_iter().chain(in_turn).flatten();
    indices.zip(results.into_iter().flatten()).for_each(|(index, found)| returns[index] = found);
    Ok(returns)
}

/// Whether these runs of a native task will train on the CPU.
fn goes_to_cpu(configs: &[Config]) -> Result<bool, TrainError> {
    let task = configs[0].env.clone().task(false)?;
    let placement = start::place(Source::Task(task.as_ref()), configs, Origin::default())?;
    Ok(matches!(placement.device, Device::Cpu))
}

fn train_group(world: World, configs: &mut [Config]) -> Result<Vec<Option<f64>>, TrainError> {
    let (_, mut method) = match start::method(world, configs, Origin::default()) {
        Err(error) if error.is_out_of_memory() && configs.len() > 1 => {
            let (first, second) = configs.split_at_mut(configs.len() / 2);
            return Ok([train_group(world, first)?, train_group(world, second)?].concat());
        }
        started => started?,
    };
    match (0..configs[0].iterations()).try_for_each(|iteration| method.iterate(configs[0].schedule(iteration))) {
        Err(TrainError::BlownUp(_)) => return Ok(vec![None; configs.len()]),
        trained => trained?,
    }
    let sound = |learnt: &Learnt| match learnt {
        Learnt::Networks { actor, .. } => to_vec(actor.policy.log_std.val()).iter().all(|value| value.is_finite()),
        Learnt::Plan(_) => true,
    };
    let results = method.evaluate()?.into_iter().zip(method.learnt()?);
    Ok(results
        .map(|(evaluation, learnt)| {
            (sound(&learnt) && !evaluation.blow_ups.are_many()).then(|| evaluation.mean_return())
        })
        .collect())
}
