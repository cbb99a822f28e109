//! The nonlinear regression problems of the NIST Statistical Reference Datasets.

use dualtape::Scalar;
use serde::Deserialize;

/// One problem of `data/nist.json`.
#[derive(Clone, Debug, Deserialize)]
pub struct Problem {
    /// NIST's name for it.
    pub name: String,
    /// The far starting point.
    pub start1: Vec<f64>,
    /// The near starting point.
    pub start2: Vec<f64>,
    /// The parameters of the best fit.
    pub certified: Vec<f64>,
    /// Their standard deviations.
    pub certified_sd: Vec<f64>,
    /// The standard deviation of the residuals there.
    pub residual_sd: f64,
    x: Vec<Predictor>,
    y: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged)]
enum Predictor {
    One(f64),
    Two(f64, f64),
}

/// All 19, from the folder that `DUALTAPE_DATA` names.
pub fn problems() -> Vec<Problem> {
    let folder = std::env::var("DUALTAPE_DATA").expect("DUALTAPE_DATA must name the reference folder");
    let text = std::fs::read_to_string(format!("{folder}/data/nist.json")).expect("nist.json is there");
    serde_json::from_str(&text).expect("nist.json lists the problems")
}

impl Problem {
    /// The model minus the response at each observation, for the parameters `b`.
    pub fn residuals<S: Scalar>(&self, b: &[S]) -> Vec<S> {
        let residual = |(&predictor, &y): (&Predictor, &f64)| match predictor {
            Predictor::One(x) => self.model(b, x) - y,
            // Nelson alone has two predictors, and it models the logarithm of the response.
            Predictor::Two(x1, x2) => b[0] - b[1] * x1 * (-b[2] * x2).exp() - y.ln(),
        };
        self.x.iter().zip(&self.y).map(residual).collect()
    }

    fn model<S: Scalar>(&self, b: &[S], x: f64) -> S {
        let decay = |rate: S| (-rate * x).exp();
        let peak = |centre: S, width: S| (-((x - centre) / width).powi(2)).exp();
        let polynomial = |c: &[S]| c.iter().rev().fold(S::from(0.0), |sum, &c| sum * x + c);
        match self.name.as_str() {
            "BoxBOD" | "Misra1a" => b[0] * (1.0 - decay(b[1])),
            "Chwirut1" | "Chwirut2" => decay(b[0]) / (b[1] + b[2] * x),
            "Gauss1" | "Gauss2" | "Gauss3" => {
                b[0] * decay(b[1]) + b[2] * peak(b[3], b[4]) + b[5] * peak(b[6], b[7])
            }
            "Kirby2" => polynomial(&b[..3]) / (1.0 + x * polynomial(&b[3..])),
            "Lanczos1" | "Lanczos2" | "Lanczos3" => b.chunks(2).map(|pair| pair[0] * decay(pair[1])).sum(),
            "MGH09" => b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]),
            "MGH17" => b[0] + b[1] * decay(b[3]) + b[2] * decay(b[4]),
            "Misra1b" => b[0] * (1.0 - (1.0 + b[1] * x / 2.0).powi(-2)),
            "Misra1c" => b[0] * (1.0 - (1.0 + 2.0 * b[1] * x).powf(-0.5)),
            "Misra1d" => b[0] * b[1] * x / (1.0 + b[1] * x),
            "Rat42" => b[0] / (1.0 + (b[1] - b[2] * x).exp()),
            "Thurber" => polynomial(&b[..4]) / (1.0 + x * polynomial(&b[4..])),
            name => panic!("no model for {name}"),
        }
    }
}
