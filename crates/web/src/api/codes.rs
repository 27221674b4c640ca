//! `GET /v1/invoices/{id}/qr/{image}`

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use sluza_domain::invoice::{ImageFormat, QrCode};

use super::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

/// Fetch a QR code with its label
#[utoipa::path(
    get, path = "/v1/invoices/{id}/qr/{image}", tag = "Invoices", operation_id = "read_invoice_qr",
    params(
        ("id" = String, Path),
        ("image" = String, Path,
            description = "invoice.svg or invoice.png for code I; certificate.svg or certificate.png for code II"),
    ),
    responses(
        (status = 200, description = "The image",
            content((String = "image/svg+xml"), (super::files::File = "image/png"))),
        (status = 409, description = "The invoice has no such code",
            body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(crate) async fn image(
    service: Shared,
    caller: Identified,
    Id((id, name)): Id<(String, String)>,
) -> Result<Response, Problem> {
    let wanted = name.split_once('.').and_then(|(code, format)| Option::zip(code.parse().ok(), format.parse().ok()));
    let (code, format): (QrCode, ImageFormat) =
        wanted.ok_or_else(|| Problem::not_found("the images are invoice and certificate, each as .svg and .png"))?;
    let image = service.app.qr_image(&caller, &id, code, format).await?;
    let media_type = match format {
        ImageFormat::Svg => "image/svg+xml",
        ImageFormat::Png => "image/png",
    };
    Ok(([(CONTENT_TYPE, media_type)], image).into_response())
}
