//! Means and their intervals.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The mean and its standard error, which is 0 for one value.
pub(crate) fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
    (mean, (variance / count).sqrt())
}

/// The 95% interval of the mean by Student's t, which needs two values or more.
pub fn confidence_interval(values: &[f64]) -> Option<[f64; 2]> {
    let freedom = values.len().checked_sub(1).filter(|&freedom| freedom > 0)?;
    let (mean, error) = mean_and_error(values);
    let margin = t_quantile(freedom) * error;
    Some([mean - margin, mean + margin])
}

/// How many standard errors a 95% interval reaches to each side, with so many degrees of freedom, which must not be 0.
pub(crate) fn t_quantile(freedom: usize) -> f64 {
    StudentsT::new(0.0, 1.0, freedom as f64).expect("there is a degree of freedom").inverse_cdf(0.975)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_follows_the_tables_of_students_t() {
        for (freedom, tabled) in [(1, 12.706), (2, 4.303), (9, 2.262), (99, 1.984), (1_000_000, 1.960)] {
            assert!((t_quantile(freedom) / tabled - 1.0).abs() < 5e-4, "{freedom}: {}", t_quantile(freedom));
        }
        let [low, high] = confidence_interval(&[1.0, 2.0, 3.0]).unwrap();
        assert!((high - 2.0 - 4.303 / 3f64.sqrt()).abs() < 1e-3 && (low + high - 4.0).abs() < 1e-12);
        assert_eq!(confidence_interval(&[1.0]), None);
    }
}
